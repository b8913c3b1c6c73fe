"""The registry that MLFLOW_TRACKING_URI, or the workspace, points to."""

from __future__ import annotations

from pathlib import Path

from hmdnet.errors import HmdnetError
from hmdnet.registry.address import SQLITE, is_server, server_address, tracking_uri, without_credentials
from hmdnet.registry.local import Database
from hmdnet.registry.rest import Credentials, Server, ServerError
from hmdnet.registry.versions import Versions


def open_registry() -> Versions | Database:
    address = _checked_address()
    return Database(Path(address[len(SQLITE) :])) if address.startswith(SQLITE) else Versions(open_server())


def open_server() -> Server:
    address = server_address()
    if address is None:
        raise HmdnetError(
            "devices are reached through an MLflow server. "
            "Start one with `hmdnet up`, or set MLFLOW_TRACKING_URI to its https:// address."
        )
    return Server(address, Credentials.from_environment())


def require_reachable() -> None:
    """Answers within seconds, where MLflow's own client would go on trying."""
    address = _checked_address()
    if is_server(address):
        try:
            Server(address, Credentials.from_environment(), patient=False).call(
                "POST", "experiments/search", max_results=1
            )
        except ServerError as error:
            raise ServerError(f"{error}. Check MLFLOW_TRACKING_URI, and that it is running.", error.status) from None


def _checked_address() -> str:
    address = tracking_uri()
    if not is_server(address) and not address.startswith(SQLITE):
        raise HmdnetError(
            f"MLFLOW_TRACKING_URI is {without_credentials(address)}, but must start with http://, https:// or {SQLITE}"
        )
    return address
