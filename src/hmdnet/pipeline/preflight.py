"""Everything that can be found wrong before any work starts."""

import hashlib
import shutil
from pathlib import Path

import torch

from hmdnet.errors import HmdnetError
from hmdnet.models.head import ANCHORS_PER_LEVEL, STRIDES
from hmdnet.models.hmdnet import HmdNet
from hmdnet.pipeline import paths
from hmdnet.pipeline.fingerprints import fingerprint
from hmdnet.pipeline.params import Params
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.plan import Budget, narrowest_widths
from hmdnet.registry.address import LOCAL_DEVICE
from hmdnet.registry.current import open_server
from hmdnet.runtime.platforms import Platform


def preflight() -> None:
    params = Params.load(paths.PARAMS)
    require_tracked(params.data.source)
    if params.benchmark.devices.keys() - {LOCAL_DEVICE}:
        open_server()
    if backend := params.benchmark.devices.get(LOCAL_DEVICE):
        Platform.here(backend)
    smallest_head = HmdNet(1, torch.ones(len(STRIDES), ANCHORS_PER_LEVEL, 2))
    narrowest_widths(ChannelGraph.of(smallest_head), Budget(**params.budget.model_dump()))

    hashes = {script.stem: fingerprint(script) for script in paths.STAGES.glob("*.py")}
    if weights := params.train_base.backbone_file:
        if not weights.is_file():
            raise HmdnetError(
                f"{paths.PARAMS}: train_base.backbone is {params.train_base.backbone!r}, "
                "but it should be imagenet, none or the path of an existing file"
            )
        hashes["train_base"] += " " + hashlib.sha256(weights.read_bytes()).hexdigest()
    shutil.rmtree(paths.CODE, ignore_errors=True)
    paths.CODE.mkdir(parents=True)
    for stage, digest in hashes.items():
        (paths.CODE / stage).write_text(digest + "\n")
    paths.OPEN_PASS.unlink(missing_ok=True)


def require_tracked(source: Path) -> None:
    """Only data that DVC tracks can be pushed, and brought back for a given model."""
    if source == paths.SYNTHETIC:
        return
    place = f"{paths.PARAMS}: data.source is {source}"
    if paths.RAW_DATA not in source.parents or ".." in source.parts:
        raise HmdnetError(
            f"{place}, but datasets live in {paths.RAW_DATA}/. Copy it to {paths.RAW_DATA}/NAME, "
            f"run `dvc add {paths.RAW_DATA}/NAME`, and set data.source to that."
        )
    tracked = any(Path(f"{folder}.dvc").is_file() for folder in (source, *source.parents))
    if not source.is_dir():
        advice = "Run `dvc pull`." if tracked else "Put the dataset there, with `dvc import` or a copy and `dvc add`."
        raise HmdnetError(f"{place}, but there is no such folder. {advice}")
    if not tracked:
        raise HmdnetError(f"{place}, which DVC does not track yet. Run `dvc add {source}`.")
