"""A hash of the code that a stage runs: its script, and every module of ours that the script comes to import.

Stages depend on these hashes instead of on src/, which a workspace made from a wheel does not have.
"""

import ast
import hashlib
from functools import cache
from pathlib import Path

import hmdnet
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.start_version import start_digest
from hmdnet.runtime.files import file_sha256

_PACKAGE = Path(hmdnet.__file__).parent
# These check, lock, launch and log. They shape no output, so a change to them retrains nothing.
_BOOKKEEPING = {_PACKAGE / "pipeline" / f"{name}.py" for name in ("stage", "scripts", "inputs", "params", "paths")}


def stage_fingerprint(name: str, params: Params) -> str:
    """With the inputs that DVC cannot watch for the stage."""
    parts = [fingerprint(paths.STAGES / f"{name}.py")]
    if name == "ingest":  # DVC reads this path once, before the first stage
        parts.append(str(params.data.source))
    if name == "plan" and params.budget.milliseconds:  # and no other device, whose change would cost a training
        parts += [params.benchmark.devices[params.budget.device], str(params.benchmark.timed_seconds)]
    if name == "train_base" and (weights := params.train_base.backbone_file):
        parts.append(file_sha256(weights))
    if name in ("plan", "train_base") and params.train_base.start_from:
        parts.append(start_digest(params))
    return " ".join(parts) + "\n"


def fingerprint(script: Path) -> str:
    """Comments and formatting do not count."""
    sources = sorted(_parse(file.read_bytes(), file)[0] for file in reached_files(script))
    return hashlib.sha256("\0".join(sources).encode()).hexdigest()


def reached_files(script: Path) -> set[Path]:
    reached, waiting = set(), [script]
    while waiting:
        file = waiting.pop()
        if file not in reached and file not in _BOOKKEEPING:
            reached.add(file)
            waiting += _parse(file.read_bytes(), file)[1]
    return reached


@cache
def _parse(source: bytes, file: Path) -> tuple[str, list[Path]]:
    """A file's normalised source, and the files of our modules that it imports."""
    tree = ast.parse(source, file)
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
    files = (
        _PACKAGE.joinpath(*name.split(".")[1:]).with_suffix(".py") for name in modules if name.startswith("hmdnet.")
    )
    return ast.unparse(tree), [path for path in files if path.is_file()]
