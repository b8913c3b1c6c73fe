"""The bundle: networks, check pictures and their manifest. It is what gets registered, pulled and run."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from hmdnet.errors import HmdnetError
from hmdnet.runtime.documents import Precision
from hmdnet.runtime.files import write_atomically
from hmdnet.runtime.manifest import Manifest

MANIFEST = "manifest.json"


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def verified(data: bytes, expected_sha256: str, name: object) -> bytes:
    if sha256(data) != expected_sha256:
        raise HmdnetError(f"{name} does not match its sha256: it was damaged or changed")
    return data


@dataclass(frozen=True)
class Bundle:
    """Held in memory, so that the bytes that were verified are the bytes that run."""

    manifest: Manifest
    files: dict[str, bytes]  # the manifest's own among them

    @classmethod
    def of(cls, manifest: Manifest, files: dict[str, bytes]) -> Bundle:
        return cls(manifest, {**files, MANIFEST: manifest.encode()})

    @classmethod
    def load(cls, folder: Path, expected_id: str | None = None) -> Bundle:
        if not (folder / MANIFEST).is_file():
            raise HmdnetError(
                f"{folder}: not a bundle, as there is no {MANIFEST} in it. "
                "Give `ready`, the folder that `dvc repro` makes (build/bundle), or models:/NAME@champion."
            )
        return cls.read(lambda name: (folder / name).read_bytes(), str(folder), expected_id)

    @classmethod
    def read(cls, read_file: Callable[[str], bytes], origin: str, expected_id: str | None = None) -> Bundle:
        try:
            files = {MANIFEST: read_file(MANIFEST)}
            if expected_id is not None:
                verified(files[MANIFEST], expected_id, f"{origin}: {MANIFEST}")
            manifest = Manifest.parse(files[MANIFEST], f"{origin}: {MANIFEST}")
            for name, expected in manifest.sha256.items():
                files[name] = verified(read_file(name), expected, f"{origin}: {name}")
        except OSError as error:
            raise HmdnetError(f"{origin}: cannot read {error.filename}: {error.strerror}") from None
        return cls(manifest, files)

    @property
    def id(self) -> str:
        """The manifest's hash, which covers every other file through theirs."""
        return sha256(self.files[MANIFEST])

    def network(self, precision: Precision) -> bytes:
        if precision not in self.manifest.networks:
            raise HmdnetError(f"the bundle has no {precision} network")
        return self.files[self.manifest.networks[precision]]

    def save(self, folder: Path) -> None:
        """The manifest is written last, so an unfinished folder is no bundle."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in (*self.manifest.sha256, MANIFEST):
            write_atomically(folder / name, [self.files[name]])
