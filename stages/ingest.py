from pathlib import Path

from hmdnet.data.contact_sheet import contact_sheet
from hmdnet.data.dataset import SPLITS
from hmdnet.data.intake import take_in
from hmdnet.data.sources import open_dataset
from hmdnet.data.store import Store
from hmdnet.data.store_writer import write_store
from hmdnet.data.summary import summarise
from hmdnet.edge.pack import write_pack
from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.ingesting import data_settings, empty_scratch, load_record, picture_cache, save_record
from hmdnet.pipeline.stage import stage


def main() -> None:
    """Read the labels, decode the pictures that are new, and split them."""
    with stage("ingest") as current:
        settings = data_settings(current.params.data)
        record = load_record(settings.split_seed)
        with open_dataset(settings, empty_scratch()) as dataset:
            intake = take_in(dataset, settings, record, picture_cache())
            paths.DATA_REPORT.parent.mkdir(parents=True, exist_ok=True)
            paths.DATA_REPORT.write_text(summarise(intake) + "\n", encoding="utf-8")
            paths.CONTACT_SHEET.write_bytes(contact_sheet(intake))
            print(summarise(intake, most_lines=5))
            print(
                f"Decoded {intake.decoded.newly_decoded} new pictures. See {paths.DATA_REPORT} and",
                f"{paths.CONTACT_SHEET}.",
                flush=True,
            )
            if obstacle := intake.obstacle():
                raise HmdnetError(obstacle)

            validation = [sample for sample in intake.dataset.samples if sample.split == "val"]
            originals = (Path(sample.file).read_bytes() for sample in validation)
            write_pack(paths.VALIDATION_PACK, dataset.classes, originals, [sample.labels for sample in validation])
        write_store(intake, paths.STORE)
        save_record(record)

        store = Store.open(paths.STORE)
        current.tag({"data.sha256": store.digest, "data.synthetic": str(store.synthetic).lower()})
        current.log({f"{name}_pictures": len(store.splits.get(name, ())) for name in SPLITS})
        current.log({"unusable_files": len(dataset.findings.unusable), "repairs": len(dataset.findings.repairs)})
        current.log({"leaks": len(intake.leaks), "newly_decoded": intake.decoded.newly_decoded})
        current.attach(paths.DATA_REPORT, paths.CONTACT_SHEET)


if __name__ == "__main__":
    main()
