"""A new workspace: git, DVC, the stages and a dataset."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

import hmdnet
from hmdnet.data.reader import Format, read_dataset
from hmdnet.data.splits import complete_split, require_trainable
from hmdnet.data.summary import summarise
from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.runtime.pictures import list_files
from hmdnet.text import read_yaml

_PACKAGE = Path(hmdnet.__file__).parent
# A wheel carries its own copy of the files that a checkout has at its root.
_TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
_TEMPLATE_FILES = ("dvc.yaml", "params.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore")
_PRESETS = Path(__file__).with_name("presets.yaml")


def create_workspace(folder: Path, data: Path | None, preset: str | None, label_format: Format) -> Path:
    """Returns where the workspace expects its dataset. On failure, the folder is left as it was."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HmdnetError(f"{folder}: exists and is not an empty folder. Name a new one.")
    presets = read_yaml(_PRESETS)
    preset = preset or ("roadside" if data else "synthetic")
    if preset not in presets:
        raise HmdnetError(f"there is no preset {preset!r}. Choose from: {', '.join(presets)}.")
    changes = presets[preset]
    changes["data"]["format"] = label_format
    data_files = []
    if data:
        if folder.resolve().is_relative_to(data.resolve()):
            raise HmdnetError(
                f"{folder}: lies inside the dataset, which would then hold a copy of itself. Go beside it."
            )
        dataset = complete_split(read_dataset(data, label_format))
        print(summarise(dataset, most_notes=10), end="\n\n")
        require_trainable(dataset)
        data_files = list_files(data)
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", data.resolve().name).strip("-") or "dataset"
        changes["data"]["source"] = str(paths.RAW_DATA / name)
    source = Path(changes["data"]["source"])

    existed = folder.exists()
    try:
        scripts = sorted((_TEMPLATE / paths.STAGES).glob("*.py"))
        _copy([*(_TEMPLATE / name for name in _TEMPLATE_FILES), *scripts], _TEMPLATE, folder)
        edit_params(folder / paths.PARAMS, changes)
        (folder / paths.RAW_DATA).mkdir(parents=True)
        _run(folder, "git", "init", "--quiet")
        if data:
            _copy(data_files, data, folder / source)
            _run(folder, sys.executable, "-m", "dvc", "add", "--quiet", str(source))
        _commit(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        if existed:
            folder.mkdir(exist_ok=True)
        raise
    return source


def edit_params(file: Path, changes: dict[str, Any]) -> None:
    """Change values and keep the comments."""

    def merge(section: dict[str, Any], new: dict[str, Any]) -> None:
        for key, value in new.items():
            if isinstance(value, dict):
                merge(section[key], value)
            else:
                section[key] = value

    yaml = YAML()
    params = yaml.load(file)
    merge(params, changes)
    yaml.dump(params, file)


def _copy(files: list[Path], origin: Path, destination: Path) -> None:
    for file in files:
        target = destination / file.relative_to(origin)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)


def _commit(folder: Path) -> None:
    """Runs are tagged with a commit, so there must be one, even where git knows no user."""
    known = subprocess.run(["git", "var", "GIT_COMMITTER_IDENT"], cwd=folder, capture_output=True, check=False)
    identity = [] if known.returncode == 0 else ["-c", "user.name=hmdnet init", "-c", "user.email=hmdnet@localhost"]
    _run(folder, "git", "add", ".")
    _run(folder, "git", *identity, "commit", "--quiet", "--message", "Start an hmdnet workspace")


def _run(folder: Path, *command: str) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise HmdnetError(f"{folder}: `{' '.join(command)}` failed: {result.stderr.strip()}")
