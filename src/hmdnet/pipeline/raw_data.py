"""Where a workspace's datasets are, and the .dvc files that point to their versions."""

import shlex
from pathlib import Path

from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths


def pointers_of(dataset: Path, root: Path = Path()) -> list[Path]:
    """The .dvc file of the dataset or of a folder that holds it, relative to the workspace's root."""
    candidates = (Path(f"{path}.dvc") for path in (dataset, *dataset.parents) if paths.RAW_DATA in path.parents)
    return [pointer for pointer in candidates if (root / pointer).is_file()]


def require_in_workspace(dataset: Path) -> None:
    if paths.RAW_DATA not in dataset.parents or ".." in dataset.parts:
        raise HmdnetError(
            f"{paths.PARAMS} names the dataset {dataset}, but datasets live in {paths.RAW_DATA}/. Copy it to "
            f"{paths.RAW_DATA}/NAME, run `dvc add {paths.RAW_DATA}/NAME`, and set data.source to that."
        )


def require_tracked(dataset: Path) -> None:
    """Only data that DVC tracks can be pushed, and brought back for a given model."""
    if dataset == paths.SYNTHETIC:
        return
    require_in_workspace(dataset)
    place, tracked = f"{paths.PARAMS} names the dataset {dataset}", pointers_of(dataset)
    if not dataset.exists():
        advice = "Run `dvc pull`." if tracked else "Put the dataset there, with `dvc import` or a copy and `dvc add`."
        raise HmdnetError(f"{place}, but there is no such folder or zip. {advice}")
    if not tracked:
        raise HmdnetError(f"{place}, which DVC does not track yet. Run `dvc add {shlex.quote(str(dataset))}`.")
