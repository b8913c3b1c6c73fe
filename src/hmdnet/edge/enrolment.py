"""Giving a device its account, experiment and config file, and taking them back. Both need the server's admin."""

from __future__ import annotations

import os
import secrets
from contextlib import ExitStack, suppress
from pathlib import Path

from pydantic import SecretStr

from hmdnet.edge.config import AgentConfig
from hmdnet.edge.messages import DEVICE_EXPERIMENTS, FILES_EXPERIMENT, REVOKED_EXPERIMENTS
from hmdnet.errors import HmdnetError
from hmdnet.registry.rest import Server, ServerError
from hmdnet.registry.runs import find_experiment

_NOT_FOUND = 404


def enrol(server: Server, config: AgentConfig, file: Path) -> AgentConfig:
    """Returns the config as written: with an account, unless the server has none. A failure undoes everything."""
    if find_experiment(server, DEVICE_EXPERIMENTS + config.name):
        raise HmdnetError(
            f"device {config.name} is enrolled already. For a new password, revoke it and enrol it again."
        )
    with ExitStack() as undo:
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        undo.callback(file.unlink)
        with os.fdopen(descriptor, "wb") as output:
            experiment = server.call("POST", "experiments/create", name=DEVICE_EXPERIMENTS + config.name)[
                "experiment_id"
            ]
            undo.callback(_revoke_quietly, server, config.name)
            files = files_experiment(server)
            if not _exists(server, "GET", "registered-models/get", name=config.model):
                server.call("POST", "registered-models/create", name=config.model)

            username, password = _username(config.name), secrets.token_urlsafe(24)
            if _exists(server, "POST", "users/create", username=username, password=password):
                config = config.model_copy(update={"username": username, "password": SecretStr(password)})
                # EDIT on the model would let the device move its aliases.
                grants = [
                    ("experiment", experiment, "EDIT"),
                    ("experiment", files, "READ"),
                    ("registered_model", config.model, "READ"),
                ]
                for kind, resource, permission in grants:
                    fields = {"resource_type": kind, "resource_id": resource, "permission": permission}
                    server.call("POST", "users/permissions/grant", api="3.0", username=username, **fields)
            output.write(config.encode())
        undo.pop_all()
    return config


def revoke(server: Server, device: str) -> bool:
    """Its results stay, under another name. Returns whether it had an account to delete."""
    had_account = _exists(server, "DELETE", "users/delete", username=_username(device))
    experiment = find_experiment(server, DEVICE_EXPERIMENTS + device)
    if experiment:
        new_name = f"{REVOKED_EXPERIMENTS}{device}/{experiment}"
        server.call("POST", "experiments/update", experiment_id=experiment, new_name=new_name)
    elif not had_account:
        raise HmdnetError(f"no device named {device} is enrolled at {server}")
    return had_account


def files_experiment(server: Server) -> str:
    experiment = find_experiment(server, FILES_EXPERIMENT)
    return experiment or str(server.call("POST", "experiments/create", name=FILES_EXPERIMENT)["experiment_id"])


def _username(device: str) -> str:
    return f"device-{device}"


def _exists(server: Server, method: str, route: str, **fields: str) -> bool:
    """Make the call, unless its subject is missing or, on a server without accounts, its route is."""
    try:
        server.call(method, route, **fields)
    except ServerError as error:
        if error.status != _NOT_FOUND:
            raise
        return False
    return True


def _revoke_quietly(server: Server, device: str) -> None:
    with suppress(HmdnetError):
        revoke(server, device)
