"""Registered model versions, on a server."""

from __future__ import annotations

import re
from dataclasses import dataclass

from hmdnet.registry.address import ModelUri, Version
from hmdnet.registry.rest import Server, ServerError

MAX_FILE_BYTES = 512 << 20


@dataclass(frozen=True)
class Versions:
    server: Server

    def __str__(self) -> str:
        return f"MLflow at {self.server}"

    def resolve(self, uri: ModelUri) -> Version | None:
        """The version that the URI stands for now, if any."""
        try:
            if uri.alias:
                answer = self.server.call("GET", "registered-models/alias", name=uri.name, alias=uri.alias)
            else:
                answer = self.server.call("GET", "model-versions/get", name=uri.name, version=uri.version)
        except ServerError as error:
            # A missing alias is a 400. Other servers' 404 pages, and an account that is gone, are worded otherwise.
            if error.status in (400, 404) and re.search(r"model (alias|version|with) .* not found", str(error), re.I):
                return None
            raise
        found = answer["model_version"]
        return Version(
            uri.name, str(int(found["version"])), {tag["key"]: tag.get("value", "") for tag in found.get("tags", [])}
        )

    def read(self, version: Version, path: str) -> bytes:
        query = {"name": version.name, "version": version.number, "path": path}
        return b"".join(self.server.download("/model-versions/get-artifact", MAX_FILE_BYTES, **query))
