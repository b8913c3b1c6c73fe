"""Everything that can be found wrong before any work starts."""

import shutil

from hmdnet.edge.fleet import device_experiment
from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.fingerprints import stage_fingerprint
from hmdnet.pipeline.ingesting import keep_decoded_pictures
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.passes import Pass
from hmdnet.pipeline.raw_data import require_tracked
from hmdnet.pipeline.records import Record
from hmdnet.registry.address import LOCAL_DEVICE
from hmdnet.registry.current import open_server
from hmdnet.runtime.platforms import Platform


def preflight() -> None:
    params = Params.load(paths.PARAMS)
    for dataset in params.data.parts:
        require_tracked(dataset)
    if backend := params.benchmark.devices.get(LOCAL_DEVICE):
        Platform.here(backend)
    if (weights := params.train_base.backbone_file) and not weights.is_file():
        raise HmdnetError(
            f"{paths.PARAMS}: train_base.backbone is {params.train_base.backbone!r}, "
            "but it should be imagenet, none or the path of an existing file"
        )
    # Loading torch is most of a preflight, and these stages' settings have passed before.
    if params.training.hosts > 1 or not all(_ran_with(stage, params) for stage in ("plan", "train_base")):
        from hmdnet.pipeline.training_checks import check_training  # noqa: PLC0415

        check_training(params)
    Pass.open()
    for device in params.benchmark.devices.keys() - {LOCAL_DEVICE}:
        device_experiment(open_server(), device)

    keep_decoded_pictures()
    shutil.rmtree(paths.CODE, ignore_errors=True)
    paths.CODE.mkdir(parents=True)
    for script in paths.STAGES.glob("*.py"):
        (paths.CODE / script.stem).write_text(stage_fingerprint(script.stem, params))


def _ran_with(stage: str, params: Params) -> bool:
    record = Record.load(stage)
    return record is not None and record.params.items() <= params.flat().items()
