"""Unpacking a zip that may be hostile."""

import os
import re
import shutil
import zipfile
import zlib
from pathlib import Path

from hmdnet.errors import HmdnetError

MAX_UNPACKED_GB = 50
MAX_FILES = 1_000_000
MAX_RATIO = 100  # pictures hardly compress, so a real dataset stays far below
_HARMLESS_BYTES = 64 << 20
_UTF8_FLAG, _ENCRYPTED_FLAG = 0x800, 0x1


def unpack(archive: Path, folder: Path) -> None:
    """Everything is checked before a byte is written. An entry cannot yield more than its stated size."""
    try:
        with zipfile.ZipFile(archive) as opened:
            entries = opened.infolist()
            _require_within_limits(archive, entries, shutil.disk_usage(folder.parent).free)
            targets = [folder.joinpath(*_parts(entry, archive)) for entry in entries]
            folder.mkdir()
            for entry, target in zip(entries, targets, strict=True):
                if not entry.filename.endswith(("/", "\\")):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with opened.open(entry) as packed, target.open("xb") as file:
                        shutil.copyfileobj(packed, file)
    except (FileExistsError, NotADirectoryError) as error:
        raise HmdnetError(f"{archive}: holds {os.path.relpath(error.filename, folder)} twice") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise HmdnetError(f"{archive}: not a zip file, or a damaged one ({error})") from None


def _require_within_limits(archive: Path, entries: list[zipfile.ZipInfo], free_bytes: int) -> None:
    size = sum(entry.file_size for entry in entries)
    limits = {
        f"the limit of {MAX_UNPACKED_GB} GB": MAX_UNPACKED_GB << 30,
        f"the limit of {MAX_RATIO} times its own size": max(MAX_RATIO * archive.stat().st_size, _HARMLESS_BYTES),
        "the free disk space": free_bytes,
    }
    for name, limit in limits.items():
        if size > limit:
            raise HmdnetError(
                f"{archive}: would unpack to {size >> 20} MB, past {name}. If you trust it, unpack it yourself."
            )
    if len(entries) > MAX_FILES:
        raise HmdnetError(f"{archive}: holds more than the limit of {MAX_FILES} files")
    if any(entry.flag_bits & _ENCRYPTED_FLAG for entry in entries):
        raise HmdnetError(f"{archive}: needs a password. Unpack it yourself.")


def _parts(entry: zipfile.ZipInfo, archive: Path) -> list[str]:
    # macOS writes UTF-8 without saying so. As unzip does, keep the name's own bytes.
    name = entry.filename if entry.flag_bits & _UTF8_FLAG else os.fsdecode(entry.filename.encode("cp437"))
    parts = re.split(r"[/\\]", name)
    if ".." in parts or re.match(r"[/\\].|[A-Za-z]:[/\\]", name):
        raise HmdnetError(f"{archive}: its entry {name} would unpack outside its folder")
    return parts
