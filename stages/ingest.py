from hmdnet.data.dataset import SPLITS
from hmdnet.data.reader import read_dataset
from hmdnet.data.splits import complete_split
from hmdnet.data.store import Store, write_store
from hmdnet.data.summary import summarise
from hmdnet.pipeline import paths
from hmdnet.pipeline.stage import stage


def main() -> None:
    """Read the labels, and decode and shrink every picture once."""
    with stage("ingest") as current:
        settings = current.params.data
        dataset = complete_split(read_dataset(settings.source, settings.format))
        dataset = write_store(dataset.as_one_class() if settings.one_class else dataset, settings.size, paths.STORE)
        print(summarise(dataset, most_notes=10))

        store = Store.open(paths.STORE)
        current.tag({"data.sha256": store.digest, "data.synthetic": str(store.synthetic).lower()})
        current.log({f"{name}_pictures": len(store.splits.get(name, ())) for name in SPLITS})
        current.log({"boxes": sum(len(sample.labels) for sample in dataset.samples), "notes": len(dataset.notes)})
        paths.DATA_REPORT.parent.mkdir(parents=True, exist_ok=True)
        paths.DATA_REPORT.write_text(summarise(dataset), encoding="utf-8", errors="backslashreplace")
        current.attach(paths.DATA_REPORT)


if __name__ == "__main__":
    main()
