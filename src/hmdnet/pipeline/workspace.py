"""A new workspace: git, DVC, the stages and a dataset."""

import re
import shutil
from pathlib import Path

import hmdnet
from hmdnet.data.settings import DataSettings
from hmdnet.data.sources import open_dataset
from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.git import dvc, git
from hmdnet.pipeline.params import edit_params
from hmdnet.runtime.pictures import list_files
from hmdnet.yaml_file import read_yaml

_PACKAGE = Path(hmdnet.__file__).parent
# A wheel carries its own copy of the files that a checkout has at its root.
_TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
_TEMPLATE_FILES = ("dvc.yaml", "params.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore")
_PRESETS = Path(__file__).with_name("presets.yaml")


def create_workspace(folder: Path, data: DataSettings | None, preset: str | None) -> Path:
    """Returns where the workspace expects its dataset. On failure, the folder is left as it was."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HmdnetError(f"{folder}: exists and is not an empty folder. Name a new one.")
    presets = read_yaml(_PRESETS)
    preset = preset or ("roadside" if data else "synthetic")
    if preset not in presets:
        raise HmdnetError(f"there is no preset {preset!r}. Choose from: {', '.join(presets)}.")
    changes = presets[preset]
    if data:
        if folder.resolve().is_relative_to(data.source.resolve()):
            raise HmdnetError(
                f"{folder}: lies inside the dataset, which would then hold a copy of itself. Go beside it."
            )
        _require_labelled(data)
        name = re.sub(r"[^A-Za-z0-9_.-]+", "-", data.source.resolve().name).strip("-.") or "dataset"
        if data.source.is_file():
            name = f"{name.lower().removesuffix('zip').rstrip('.-') or 'dataset'}.zip"
        changes |= {
            "data.source": str(paths.RAW_DATA / name),
            "data.format": data.format,
            "data.labels": list(map(str, data.labels)),
        }
    source = Path(changes["data.source"])

    existed = folder.exists()
    try:
        scripts = [script for part in (paths.STAGES, paths.FLOWS) for script in (_TEMPLATE / part).glob("*.py")]
        _copy([*(_TEMPLATE / name for name in _TEMPLATE_FILES), *scripts], _TEMPLATE, folder)
        edit_params(folder / paths.PARAMS, changes)
        (folder / paths.RAW_DATA).mkdir(parents=True)
        git("init", "--quiet", folder=folder)
        if data:
            _copy(list_files(data.source) if data.source.is_dir() else [data.source], data.source, folder / source)
            dvc("add", "--quiet", source, folder=folder)
        _commit(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        if existed:
            folder.mkdir(exist_ok=True)
        raise
    return source


def _require_labelled(data: DataSettings) -> None:
    """Before gigabytes are copied. The pictures are left for ingest to decode."""
    with open_dataset(data) as dataset:
        marked = sum(sample.labels.counted > 0 for sample in dataset.samples)
    if marked < 2:
        raise HmdnetError(f"{data.source}: cannot be trained on, as {marked} of its pictures have a box")
    print(f"{data.source}: {len(dataset.samples)} pictures with {dataset.format} labels. `hmdnet check` tells more.")


def _copy(files: list[Path], origin: Path, destination: Path) -> None:
    for file in files:
        target = destination / file.relative_to(origin)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)


def _commit(folder: Path) -> None:
    """Runs are tagged with a commit, so there must be one, even where git knows no user."""
    known = git("var", "GIT_COMMITTER_IDENT", folder=folder, check=False)
    identity = [] if known else ["-c", "user.name=hmdnet init", "-c", "user.email=hmdnet@localhost"]
    git("add", ".", folder=folder)
    git(*identity, "commit", "--quiet", "--message", "Start an hmdnet workspace", folder=folder)
