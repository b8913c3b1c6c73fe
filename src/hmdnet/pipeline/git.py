"""Running git and DVC, and what git knows about the code."""

import subprocess
import sys
from pathlib import Path

from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths

COMMIT_TAG = "mlflow.source.git.commit"
EDITS_TAG = "git.uncommitted_code"
DVC = (sys.executable, "-m", "dvc")


def git(*arguments: object, folder: Path = Path(), check: bool = True) -> str:
    return _run(("git",), arguments, folder, check)


def dvc(*arguments: object, folder: Path = Path()) -> str:
    return _run(DVC, arguments, folder, check=True)


def git_tags() -> dict[str, str]:
    """Params and data are left out of the second tag, as a version carries its own copy of them."""
    commit = git("rev-parse", "--verify", "--quiet", "HEAD", check=False)
    elsewhere = (f":!{path}" for path in (paths.LOCK, paths.PARAMS, paths.DATA))
    edits = git("--no-optional-locks", "status", "--porcelain", "-uno", "--", ".", *elsewhere, check=False)
    return {COMMIT_TAG: commit, EDITS_TAG: str(bool(edits)).lower()} if commit else {}


def _run(program: tuple[str, ...], arguments: tuple[object, ...], folder: Path, check: bool) -> str:
    words = list(map(str, arguments))
    result = subprocess.run(
        [*program, *words], cwd=folder, capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    if check and result.returncode:
        raise HmdnetError(f"{folder.resolve()}: `{program[-1]} {' '.join(words)}` failed: {result.stderr.strip()}")
    return result.stdout.strip()
