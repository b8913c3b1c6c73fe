"""What every stage script runs inside: validated params, an MLflow run, and errors without tracebacks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from hmdnet.errors import exit_on_error
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.records import Record
from hmdnet.pipeline.tracking import Run, connect, current_pass, has_run
from hmdnet.text import read_yaml


@dataclass(frozen=True)
class Stage:
    params: Params
    run: Run
    parent: Run
    record: Record

    def log(self, metrics: Mapping[str, float]) -> None:
        self.record.metrics.update(metrics)
        self.run.log(metrics)

    def log_epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        self.record.epochs.append(metrics)
        self.run.log(metrics, step=epoch)

    def tag(self, tags: Mapping[str, str]) -> None:
        self.record.tags.update(tags)
        self.run.log(tags=tags)

    def close_pass(self) -> None:
        """Link the run of every stage to the parent, whether it ran in this pass or DVC had it already."""
        records = [record for name in read_yaml(paths.GRAPH)["stages"] if (record := Record.load(name))]
        links = {f"run.{record.stage}": self._run_of(record) for record in [*records, self.record]}
        self.parent.log(params=flatten(self.params.model_dump(mode="json")), tags=links)
        paths.OPEN_PASS.unlink()

    def _run_of(self, record: Record) -> str:
        """The run that made a stage's outputs. If that was logged elsewhere, its record is logged here, once."""
        client = self.parent.client
        if has_run(client, record.run_id):
            return record.run_id
        experiment = client.get_run(self.parent.id).info.experiment_id
        for copy in client.search_runs([experiment], f"tags.restored_from = '{record.run_id}'"):
            return str(copy.info.run_id)
        with self.parent.child(record.stage).running() as run:
            for epoch, metrics in enumerate(record.epochs, 1):
                run.log(metrics, step=epoch)
            run.log(record.metrics, record.params, {**record.tags, "restored_from": record.run_id})
        return run.id


@contextmanager
def stage(name: str) -> Iterator[Stage]:
    with exit_on_error():
        params = Params.load(paths.PARAMS)
        with (
            connect() as client,
            current_pass(client, params.promote.name).running() as parent,
            parent.child(name).running() as run,
        ):
            current = Stage(params, run, parent, Record(name, run.id, _own_params(name, params)))
            run.log(params=current.record.params)
            if name != "ingest" and (ingested := Record.load("ingest")):
                current.tag(ingested.tags)
            yield current
            parent.log(tags={key: tag for key, tag in current.record.tags.items() if key.startswith("data.")})
            current.record.save()


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in values.items():
        flat.update(flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat


def _own_params(name: str, params: Params) -> dict[str, Any]:
    """Those that dvc.yaml says the stage depends on."""
    prefixes = tuple(f"{key}." for key in read_yaml(paths.GRAPH)["stages"][name].get("params", []))
    return {
        key: value for key, value in flatten(params.model_dump(mode="json")).items() if f"{key}.".startswith(prefixes)
    }
