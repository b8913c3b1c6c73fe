"""What a stage that logs runs inside: validated params, steady inputs, and a record that MLflow mirrors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import Metric

from hmdnet.pipeline import paths
from hmdnet.pipeline.git import git_tags
from hmdnet.pipeline.graph import Declaration, read_graph
from hmdnet.pipeline.inputs import steady_inputs
from hmdnet.pipeline.mirror import Mirror
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.passes import Pass
from hmdnet.pipeline.records import Record, now
from hmdnet.pipeline.scripts import script
from hmdnet.pipeline.tracking import connect


@dataclass(frozen=True)
class Stage:
    params: Params
    declaration: Declaration
    record: Record
    mirror: Mirror

    def log(self, metrics: Mapping[str, float]) -> None:
        self.record.metrics.update(metrics)

    def log_epochs(self, history: list[dict[str, float]]) -> None:
        """Takes every epoch so far."""
        self.record.epochs = list(history)
        self.mirror.notify()

    def tag(self, tags: Mapping[str, str]) -> None:
        self.record.tags.update(tags)

    def attach(self, *outputs: Path) -> None:
        self.record.files += map(str, outputs)

    def close_pass(self, results: Mapping[str, float]) -> None:
        """Link the run of every stage to the parent, whether it ran in this pass or DVC had it already."""
        params = self.params.flat()
        links = {f"run.{self.record.stage}": self.mirror.run().id}
        for record in filter(None, map(Record.load, read_graph(params))):
            links.setdefault(f"run.{record.stage}", self.mirror.catch_up(record))
        self.mirror.parent.log([Metric(key, value, now(), 0) for key, value in results.items()], params, links)
        self.tag({"pass": self.mirror.parent.id})
        Pass.current().close()


@contextmanager
def stage(name: str) -> Iterator[Stage]:
    with script():
        params = Params.load(paths.PARAMS)
        this_pass = Pass.current()
        ingested = Record.load("ingest") if name != "ingest" else None
        tags = (ingested.tags if ingested else {}) | git_tags()
        record = Record(name, read_graph(params.flat())[name].own(params.flat()), tags)
        with connect() as client:
            mirror = Mirror(client, params.promote.name, this_pass, record)
            with mirror.following(), steady_inputs(name, params) as declaration:
                yield Stage(params, declaration, record, mirror)
                record.ended = now()
                record.save()
