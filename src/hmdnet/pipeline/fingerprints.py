"""A hash of the code that a stage runs: its script, and every module of ours that the script comes to import.

Stages depend on these hashes instead of on src/, which a workspace made from a wheel does not have.
"""

import ast
import hashlib
from functools import cache
from pathlib import Path

import hmdnet

_PACKAGE = Path(hmdnet.__file__).parent


def fingerprint(script: Path) -> str:
    """Comments and formatting do not count."""
    sources = sorted(_parse(file)[0] for file in reached_files(script))
    return hashlib.sha256("\0".join(sources).encode()).hexdigest()


def reached_files(script: Path) -> set[Path]:
    reached, waiting = set(), [script]
    while waiting:
        file = waiting.pop()
        if file not in reached:
            reached.add(file)
            waiting += _parse(file)[1]
    return reached


@cache
def _parse(file: Path) -> tuple[str, list[Path]]:
    """A file's normalised source, and the files of our modules that it imports."""
    tree = ast.parse(file.read_bytes(), file)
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
