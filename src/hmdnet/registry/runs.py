"""Experiments and runs, on a server."""

from __future__ import annotations

from dataclasses import dataclass
from typing import IO, Any, Iterator, Mapping
from urllib.parse import urlparse

from hmdnet.errors import HmdnetError
from hmdnet.registry.rest import Server, ServerError
from hmdnet.registry.versions import MAX_FILE_BYTES


@dataclass(frozen=True)
class RemoteRun:
    server: Server
    id: str
    experiment_id: str
    artifact_uri: str
    tags: dict[str, str]  # as they were when the run was fetched

    @classmethod
    def parse(cls, server: Server, run: dict[str, Any]) -> RemoteRun:
        info, tags = run["info"], run.get("data", {}).get("tags", [])
        return cls(
            server,
            info["run_id"],
            info["experiment_id"],
            info["artifact_uri"],
            {tag["key"]: tag.get("value", "") for tag in tags},
        )

    @classmethod
    def fetch(cls, server: Server, run_id: str) -> RemoteRun:
        return cls.parse(server, server.call("GET", "runs/get", run_id=run_id)["run"])

    @classmethod
    def create(cls, server: Server, experiment_id: str, name: str, tags: Mapping[str, str]) -> RemoteRun:
        fields: dict[str, Any] = {"experiment_id": experiment_id, "run_name": name, "start_time": _milliseconds(server)}
        return cls.parse(server, server.call("POST", "runs/create", tags=_pairs(tags), **fields)["run"])

    def log(self, tags: Mapping[str, str], metrics: Mapping[str, float] | None = None) -> None:
        points = [{**pair, "timestamp": _milliseconds(self.server)} for pair in _pairs(metrics or {})]
        self.server.call("POST", "runs/log-batch", run_id=self.id, tags=_pairs(tags), metrics=points)

    def end(self, status: str = "FINISHED") -> None:
        self.server.call("POST", "runs/update", run_id=self.id, status=status, end_time=_milliseconds(self.server))

    def upload(self, path: str, content: bytes | IO[bytes]) -> None:
        location = urlparse(self.artifact_uri)
        if location.scheme != "mlflow-artifacts":
            raise HmdnetError(f"MLflow at {self.server} does not serve artifacts. Start it with --serve-artifacts.")
        self.server.upload(f"{location.path.strip('/')}/{path}", content)

    def download(self, path: str, max_bytes: int) -> Iterator[bytes]:
        return self.server.download("/get-artifact", max_bytes, run_id=self.id, path=path)

    def files(self) -> list[str]:
        return [file["path"] for file in self.server.call("GET", "artifacts/list", run_id=self.id).get("files", [])]

    def read(self, path: str) -> bytes:
        return b"".join(self.download(path, MAX_FILE_BYTES))


def find_experiment(server: Server, name: str) -> str | None:
    try:
        return str(server.call("GET", "experiments/get-by-name", experiment_name=name)["experiment"]["experiment_id"])
    except ServerError as error:
        if error.status == 404:
            return None
        raise


def list_experiments(server: Server, prefix: str) -> dict[str, str]:
    """Names by id."""
    found = _search(server, "experiments", filter=f"name LIKE '{prefix}%'", view_type="ACTIVE_ONLY")
    return {experiment["experiment_id"]: experiment["name"] for experiment in found}


def search_runs(server: Server, experiment_ids: list[str], condition: str) -> list[RemoteRun]:
    """Oldest first."""
    found = _search(server, "runs", experiment_ids=experiment_ids, filter=condition, order_by=["attributes.start_time"])
    return [RemoteRun.parse(server, run) for run in found]


def _search(server: Server, kind: str, **fields: Any) -> Iterator[dict[str, Any]]:
    while True:
        page = server.call("POST", f"{kind}/search", max_results=1000, **fields)
        yield from page.get(kind, [])
        if not page.get("next_page_token"):
            return
        fields["page_token"] = page["next_page_token"]


def _pairs(values: Mapping[str, object]) -> list[dict[str, object]]:
    return [{"key": key, "value": value} for key, value in values.items()]


def _milliseconds(server: Server) -> int:
    return int(server.now() * 1000)
