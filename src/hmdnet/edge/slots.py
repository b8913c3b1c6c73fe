"""The models on a device's disk: folders under models/, and the links `current` and `previous`.

A folder is finished, flushed and checked before a link points to it, and a link changes in one step. So whenever the
power goes, `current` is a model that works.
"""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from pathlib import Path

from hmdnet.edge.disk import keep_only
from hmdnet.errors import HmdnetError
from hmdnet.runtime.checks import run_checks
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.files import link_atomically, sync_path, write_atomically
from hmdnet.runtime.installed import ENGINE, RECORD, Installed
from hmdnet.runtime.runnable import Runnable


@dataclass(frozen=True)
class Slots:
    folder: Path

    def kept(self) -> list[Path]:
        """The current model's folder, then the previous one's, as far as they exist."""
        links = (self.folder / "current", self.folder / "previous")
        return list(dict.fromkeys(link.resolve() for link in links if link.exists()))

    def is_whole(self) -> bool:
        """Whether the current model's files still match their hashes."""
        try:
            Runnable.load(self.folder / "current")
        except (HmdnetError, OSError):
            return False
        return True

    def install(self, model: Runnable, record: Installed, previous: Path | None) -> None:
        folder = self.folder / "models" / f"{record.version}-{secrets.token_hex(4)}"
        try:
            model.bundle.save(folder)
            if model.engine:
                write_atomically(folder / ENGINE, [model.engine])
            write_atomically(folder / RECORD, [record.encode()])
            sync_path(folder.parent)
            self.activate(folder, previous)
        finally:
            self.sweep()

    def activate(self, folder: Path, previous: Path | None) -> None:
        """Load a model as any program would, run its check pictures, and only then make it current."""
        model = Runnable.load(folder)
        run_checks(model, Detector.of(model))
        if (self.folder / "current").resolve() == folder:
            return
        if previous:
            link_atomically(self.folder / "previous", previous)
        link_atomically(self.folder / "current", folder)

    def sweep(self) -> None:
        keep_only(self.folder / "models", [folder.name for folder in self.kept()])
