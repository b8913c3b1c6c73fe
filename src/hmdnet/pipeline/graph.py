"""What dvc.yaml says about each stage."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hmdnet.pipeline import paths
from hmdnet.yaml_file import read_yaml


@dataclass(frozen=True)
class Declaration:
    name: str
    sections: tuple[str, ...]  # of params.yaml, or single keys
    deps: tuple[Path, ...]
    outs: tuple[Path, ...]
    frozen: bool

    def own(self, params: dict[str, Any]) -> dict[str, Any]:
        """Those of the flattened params that the stage depends on."""
        prefixes = tuple(f"{section}." for section in self.sections)
        return {key: value for key, value in params.items() if f"{key}.".startswith(prefixes)}


def read_graph(params: dict[str, Any]) -> dict[str, Declaration]:
    def files(entries: list[Any]) -> tuple[Path, ...]:
        names = (entry if isinstance(entry, str) else next(iter(entry)) for entry in entries)
        return tuple(Path(re.sub(r"\$\{(.+?)}", lambda key: str(params.get(key[1])), name)) for name in names)

    return {
        name: Declaration(
            name,
            tuple(stage.get("params", ())),
            files(stage.get("deps", [])),
            files(stage.get("outs", [])),
            stage.get("frozen", False),
        )
        for name, stage in read_yaml(paths.GRAPH)["stages"].items()
    }


def upstream(graph: dict[str, Declaration], name: str) -> list[Declaration]:
    """The stages whose work reaches this one, as far back as DVC would keep them up to date."""
    reached = [graph[name]]
    for stage in reached:
        reached += [
            other
            for other in graph.values()
            if other not in reached
            and not other.frozen
            and any(dep.is_relative_to(out) for dep in stage.deps for out in other.outs)
        ]
    return reached[1:]
