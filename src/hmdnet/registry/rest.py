"""HTTP to an MLflow server: credentials, time limits, size limits, and errors that never show a secret."""

from __future__ import annotations

import os
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import IO, Any, Iterator

import requests
from requests.adapters import HTTPAdapter, Retry

from hmdnet.errors import HmdnetError
from hmdnet.registry.address import without_credentials

_TIMEOUT_SECONDS = (5, 30)  # to connect, and between two bytes
_IMPATIENT_SECONDS = (4, 8)
_REPEATABLE_POSTS = ("experiments/search", "runs/search", "runs/log-batch", "runs/update")
_CHUNK_BYTES = 1 << 16


class ServerError(HmdnetError):
    """The server could not be reached, or said no. That says nothing about the model that was asked for."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.transient = status in (None, 502, 503, 504)  # no answer came, or only that of a proxy


@dataclass(frozen=True)
class Credentials:
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    ca_file: str | None = None

    @classmethod
    def from_environment(cls) -> Credentials:
        """The variables that MLflow's own client reads."""
        names = ("USERNAME", "PASSWORD", "TOKEN", "SERVER_CERT_PATH")
        return cls(*(os.environ.get(f"MLFLOW_TRACKING_{name}") for name in names))


class Server:
    """For one thread."""

    def __init__(self, url: str, credentials: Credentials, patient: bool = True) -> None:
        self._timeout_seconds = _TIMEOUT_SECONDS if patient else _IMPATIENT_SECONDS
        self._url = url.rstrip("/")
        self._credentials = credentials
        self._clock_offset = 0.0
        self._session = requests.Session()
        # The server closes idle connections, and a request may set out on one just as it does.
        retries = Retry(total=2 if patient else 0, other=0, backoff_factor=0.5)
        self._session.mount(self._url, HTTPAdapter(max_retries=retries))
        repeating_posts = HTTPAdapter(max_retries=retries.new(allowed_methods=None))
        for route in _REPEATABLE_POSTS:
            self._session.mount(f"{self._url}/api/2.0/mlflow/{route}", repeating_posts)
        if credentials.username:
            self._session.auth = credentials.username.encode(), (credentials.password or "").encode()  # type: ignore[assignment]
        elif credentials.token:
            self._session.auth = self._bear_token

    def __str__(self) -> str:
        return without_credentials(self._url)

    def now(self) -> float:
        """The server's time, as of its last answer. A board without a battery may be years off."""
        return time.time() + self._clock_offset

    def call(self, method: str, route: str, api: str = "2.0", **fields: Any) -> dict[str, Any]:
        where = "params" if method == "GET" else "json"
        with self._request(method, f"/api/{api}/mlflow/{route}", **{where: fields}) as answer:
            try:
                return dict(answer.json())
            except (ValueError, TypeError):
                raise ServerError(f"{self} does not answer like an MLflow server", answer.status_code) from None

    def download(self, route: str, max_bytes: int, **query: str) -> Iterator[bytes]:
        with self._request("GET", route, params=query, stream=True) as answer:
            size = 0
            for chunk in answer.iter_content(_CHUNK_BYTES):
                size += len(chunk)
                if size > max_bytes:
                    raise HmdnetError(f"{query['path']} is larger than its limit of {max_bytes} bytes")
                yield chunk

    def upload(self, path: str, content: bytes | IO[bytes]) -> None:
        with self._request("PUT", f"/api/2.0/mlflow-artifacts/artifacts/{path}", data=content):
            pass

    @contextmanager
    def _request(self, method: str, route: str, **options: Any) -> Iterator[requests.Response]:
        authority = self._credentials.ca_file or True
        try:
            with self._session.request(
                method, self._url + route, timeout=self._timeout_seconds, verify=authority, **options
            ) as answer:
                if not answer.ok:
                    raise ServerError(f"MLflow at {self} answered {_explain(answer)}", answer.status_code)
                if "Date" in answer.headers:
                    self._clock_offset = parsedate_to_datetime(answer.headers["Date"]).timestamp() - time.time()
                yield answer
        except requests.exceptions.SSLError:
            raise ServerError(
                f"cannot trust {self}: check its certificate, the CA file and this machine's clock"
            ) from None
        except requests.RequestException as error:
            # The exception's own text may quote the address with its password, or a header.
            raise ServerError(f"cannot reach MLflow at {self} ({type(error).__name__})") from None

    def _bear_token(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {''.join((self._credentials.token or '').split())}"
        return request


def _explain(answer: requests.Response) -> str:
    if answer.status_code == requests.codes.unauthorized:
        return "401: the credentials are missing, wrong or revoked"
    if answer.status_code == requests.codes.forbidden:
        return "403: not allowed. Check the address, and that this account is enrolled for this device and model"
    try:
        return f"{answer.status_code}: {answer.json()['message']}"
    except (ValueError, KeyError, TypeError):
        return f"{answer.status_code} {answer.reason}"
