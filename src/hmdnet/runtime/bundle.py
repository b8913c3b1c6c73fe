"""The bundle: networks, check pictures and their manifest. It is what gets registered, pulled and run."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from hmdnet.errors import HmdnetError
from hmdnet.runtime.manifest import Manifest

MANIFEST = "manifest.json"


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Bundle:
    """Held in memory, so that the bytes that were verified are the bytes that run."""

    manifest: Manifest
    files: dict[str, bytes]  # the manifest's own among them

    @classmethod
    def of(cls, manifest: Manifest, files: dict[str, bytes]) -> Bundle:
        return cls(manifest, {**files, MANIFEST: manifest.model_dump_json(indent=2).encode()})

    @classmethod
    def load(cls, model: str | os.PathLike[str]) -> Bundle:
        """From a folder, or from `models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
        origin = os.fspath(model)
        if origin.startswith("models:"):
            # A bundle in a folder starts sooner without the HTTP and SQLite libraries.
            from hmdnet.registry.models import open_model  # noqa: PLC0415

            return cls.read(open_model(origin), origin)
        if not Path(origin, MANIFEST).is_file():
            raise HmdnetError(
                f"{origin}: not a bundle, as there is no {MANIFEST} in it. "
                "Give the folder that `dvc repro` makes (build/bundle), or models:/NAME@champion."
            )
        return cls.read(lambda name: Path(origin, name).read_bytes(), origin)

    @classmethod
    def read(cls, read_file: Callable[[str], bytes], origin: str) -> Bundle:
        try:
            files = {MANIFEST: read_file(MANIFEST)}
            manifest = Manifest.parse(files[MANIFEST], origin)
            files.update({name: read_file(name) for name in manifest.sha256})
        except OSError as error:
            raise HmdnetError(f"{origin}: cannot read {error.filename}: {error.strerror}") from None
        for name, expected in manifest.sha256.items():
            if sha256(files[name]) != expected:
                raise HmdnetError(f"{origin}: {name} does not match its sha256. Copy or export the bundle again.")
        return cls(manifest, files)

    @property
    def id(self) -> str:
        """The manifest's hash, which covers every other file through theirs."""
        return sha256(self.files[MANIFEST])

    def save(self, folder: Path) -> None:
        """The manifest is written last, so an unfinished folder is no bundle."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in (*self.manifest.sha256, MANIFEST):
            (folder / name).write_bytes(self.files[name])
