"""The registry that MLFLOW_TRACKING_URI, or the workspace, points to."""

from __future__ import annotations

from pathlib import Path

from hmdnet.errors import HmdnetError
from hmdnet.registry.address import SQLITE, is_server, tracking_uri, without_credentials
from hmdnet.registry.local import Database
from hmdnet.registry.rest import Credentials, Server
from hmdnet.registry.versions import Versions


def open_registry() -> Versions | Database:
    address = tracking_uri()
    if address.startswith(SQLITE):
        return Database(Path(address[len(SQLITE) :]))
    if not is_server(address):
        raise HmdnetError(
            f"MLFLOW_TRACKING_URI is {without_credentials(address)}, but must start with http://, https:// or {SQLITE}"
        )
    return Versions(open_server())


def open_server() -> Server:
    if not is_server(tracking_uri()):
        raise HmdnetError(
            "devices are reached through an MLflow server. Set MLFLOW_TRACKING_URI to its https:// address."
        )
    return Server(tracking_uri(), Credentials.from_environment())
