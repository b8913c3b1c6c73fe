"""Reading a registered model's files, from wherever the registry is."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Callable

from hmdnet.errors import HmdnetError
from hmdnet.registry.address import SQLITE, ModelUri, tracking_uri, without_credentials
from hmdnet.registry.local import Database
from hmdnet.registry.rest import Server


def open_model(model: str) -> Callable[[str], bytes]:
    """A reader of the bundle's files. It stays with one version, even if the alias moves meanwhile."""
    uri, address = ModelUri.parse(model), tracking_uri()
    registry: Server | Database
    if address.startswith(("http://", "https://")):
        registry = Server(address)
    elif address.startswith(SQLITE):
        registry = Database(Path(address[len(SQLITE) :]))
    else:
        raise HmdnetError(
            f"MLFLOW_TRACKING_URI is {without_credentials(address)}, but must start with http://, https:// or {SQLITE}"
        )
    return partial(registry.read, uri.name, registry.resolve(uri))
