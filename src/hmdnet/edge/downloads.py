"""The bundles and the pack that benchmark requests name, fetched once and kept by hash."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hmdnet.edge.disk import keep_only, require_space
from hmdnet.edge.messages import PACK_FILE, Request
from hmdnet.edge.pack import Pack
from hmdnet.errors import HmdnetError
from hmdnet.registry.rest import Server
from hmdnet.registry.runs import RemoteRun
from hmdnet.runtime.bundle import Bundle
from hmdnet.runtime.files import file_sha256, write_atomically

_OTHER_BUNDLES_KEPT = 2  # the champion, and the candidate before this one


@dataclass(frozen=True)
class Downloads:
    server: Server
    folder: Path

    def bundle(self, request: Request) -> Bundle:
        folder = self.folder / "bundles" / request.bundle_id
        with suppress(HmdnetError):
            bundle = Bundle.load(folder, request.bundle_id)
            folder.touch()
            return bundle
        newest = sorted(folder.parent.glob("*"), key=lambda path: -path.stat().st_mtime)
        keep_only(folder.parent, [path.name for path in newest[:_OTHER_BUNDLES_KEPT]])
        require_space(self.folder)
        bundle = Bundle.read(RemoteRun.fetch(self.server, request.bundle_run).read, "the bundle", request.bundle_id)
        bundle.save(folder)
        return bundle

    def pack(self, request: Request) -> Pack:
        path = self.folder / "pack" / request.pack_sha256
        keep_only(path.parent, [path.name])
        if not path.exists() or file_sha256(path) != request.pack_sha256:
            require_space(self.folder, request.pack_bytes)
            write_atomically(
                path, RemoteRun.fetch(self.server, request.pack_run).download(PACK_FILE, request.pack_bytes)
            )
            if file_sha256(path) != request.pack_sha256:
                raise HmdnetError("the validation pack does not match its sha256: it was damaged or changed")
        return Pack.open(path, request.pack_sha256)
