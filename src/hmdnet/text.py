"""Text files that people wrote."""

from pathlib import Path

from hmdnet.errors import HmdnetError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise HmdnetError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
