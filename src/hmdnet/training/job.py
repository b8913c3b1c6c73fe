"""One phase of training as a folder, from which any process on any host can run it or go on with it."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.runtime.files import write_atomically
from hmdnet.training.augmentation import Augmentation
from hmdnet.training.distillation import Teacher
from hmdnet.training.fade import Fade
from hmdnet.training.hardware import Hardware
from hmdnet.training.loop import train
from hmdnet.training.recipe import Recipe
from hmdnet.training.state import Metrics
from hmdnet.training.team import ALONE, Team

SETTINGS, START, TEACHER, STATE = "job.json", "start.safetensors", "teacher.safetensors", "state.safetensors"


@dataclass(frozen=True)
class Job:
    start: Checkpoint
    recipe: Recipe
    device: str
    precision: str = "auto"
    team_size: int = 1
    # The channels that stay, in sparse training. They are chosen once, so every process and every resume has the same.
    keep: dict[str, list[bool]] | None = None
    teacher: Checkpoint | None = None

    def save(self, folder: Path) -> None:
        self.start.save(folder / START)
        if self.teacher:
            self.teacher.save(folder / TEACHER)
        settings = {
            "recipe": asdict(self.recipe),
            "device": self.device,
            "precision": self.precision,
            "team_size": self.team_size,
            "keep": self.keep,
        }
        write_atomically(folder / SETTINGS, [json.dumps(settings).encode()])

    @classmethod
    def load(cls, folder: Path) -> Job:
        settings = json.loads((folder / SETTINGS).read_bytes())
        recipe = settings.pop("recipe")
        recipe["augmentation"] = Augmentation(**recipe["augmentation"])
        teacher = Checkpoint.load(folder / TEACHER) if (folder / TEACHER).exists() else None
        return cls(Checkpoint.load(folder / START), Recipe(**recipe), teacher=teacher, **settings)

    def run(
        self, folder: Path, store: Store, team: Team = ALONE, on_epoch: Callable[[list[Metrics]], None] = lambda _: None
    ) -> Checkpoint:
        model, hardware = self.start.model, Hardware.choose(self.device, self.precision, team)
        fade = Fade(model, self.keep, hardware.device) if self.keep else None
        teacher = Teacher(self.teacher.model, hardware) if self.teacher else None
        trained = train(model, store, self.recipe, hardware, fade, teacher, folder / STATE, on_epoch)
        return replace(self.start, model=trained)
