"""How a dataset is read and split. params.yaml explains each setting."""

from dataclasses import dataclass, field
from pathlib import Path

from hmdnet.data.reader import Format


@dataclass(frozen=True)
class DataSettings:
    source: Path
    merge: tuple[Path, ...] = ()
    format: Format = "auto"
    labels: tuple[Path, ...] = ()
    rename: dict[str, str] = field(default_factory=dict)
    drop: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    one_class: bool = False
    size: int | tuple[int, int] = 640
    backgrounds: tuple[Path, ...] = ()
    max_unusable: float = 0.05
    group_by: str | None = None
    split_seed: int = 0
