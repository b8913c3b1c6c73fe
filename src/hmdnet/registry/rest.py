"""The few calls to an MLflow server that running a model takes."""

from __future__ import annotations

import os
from typing import Any

import requests

from hmdnet.errors import HmdnetError
from hmdnet.registry.address import BUNDLE_FOLDER, ModelUri, without_credentials

_API = "/api/2.0/mlflow"
_TIMEOUT_SECONDS = (5, 60)  # to connect, and between two bytes


class Server:
    """Takes its credentials from the same environment variables as MLflow's own client."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._session = requests.Session()
        if "MLFLOW_TRACKING_USERNAME" in os.environ:
            self._session.auth = os.environ["MLFLOW_TRACKING_USERNAME"], os.environ.get("MLFLOW_TRACKING_PASSWORD", "")
        elif "MLFLOW_TRACKING_TOKEN" in os.environ:
            self._session.headers["Authorization"] = f"Bearer {os.environ['MLFLOW_TRACKING_TOKEN'].strip()}"

    def __str__(self) -> str:
        return without_credentials(self._url)

    def resolve(self, uri: ModelUri) -> str:
        """The version that the URI stands for now."""
        if uri.alias:
            answer = self._get(f"{_API}/registered-models/alias", name=uri.name, alias=uri.alias)
        else:
            answer = self._get(f"{_API}/model-versions/get", name=uri.name, version=uri.version)
        try:
            return str(answer.json()["model_version"]["version"])
        except (ValueError, KeyError):
            raise HmdnetError(f"{self} does not answer like an MLflow server. Check MLFLOW_TRACKING_URI.") from None

    def read(self, name: str, version: str, file: str) -> bytes:
        path = f"{BUNDLE_FOLDER}/{file}"
        return self._get("/model-versions/get-artifact", name=name, version=version, path=path).content

    def _get(self, route: str, **query: Any) -> requests.Response:
        authority = os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH") or True
        try:
            answer = self._session.get(self._url + route, params=query, timeout=_TIMEOUT_SECONDS, verify=authority)
        except requests.RequestException as error:
            raise HmdnetError(f"cannot reach MLflow at {self} ({type(error).__name__})") from None
        if not answer.ok:
            raise HmdnetError(f"MLflow at {self} answered {answer.status_code}: {answer.text.strip()[:200]}")
        return answer
