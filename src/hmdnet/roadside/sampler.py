"""Picking frames for a person to correct: those where the model wavers, and a few at random for its blind spots."""

from __future__ import annotations

import logging
import math
import random
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

from hmdnet.edge.disk import require_space
from hmdnet.edge.messages import Sample
from hmdnet.errors import describe
from hmdnet.roadside.models import Look
from hmdnet.runtime.files import write_atomically

log = logging.getLogger(__name__)

_DAY_SECONDS = 86_400
_RANDOM_SHARE = 0.2
_BUSY_SHARE = 0.25  # of a day, in which its uncertain frames may all come
_WAVERING = 1.15  # times the threshold, up to which a score is uncertain


class Sampler:
    """At most a day's worth waits in its folder, for the agent to upload."""

    def __init__(self, folder: Path, a_day: int) -> None:
        self._folder, self._a_day = folder, a_day
        self._last_uncertain = -math.inf
        self._next_random: float | None = None
        folder.mkdir(exist_ok=True)

    def see(self, look: Look) -> None:
        now = look.shot.seconds
        if self._next_random is None or now >= self._next_random:
            if self._next_random is not None:
                self._keep(look, "random")
            self._next_random = now + random.expovariate(_RANDOM_SHARE * self._a_day / _DAY_SECONDS)
        is_rested = abs(now - self._last_uncertain) >= _BUSY_SHARE * _DAY_SECONDS / self._a_day
        if is_rested and (look.found.scores < _WAVERING * look.threshold).any():
            self._last_uncertain = now
            self._keep(look, "uncertain")

    def _keep(self, look: Look, reason: Literal["uncertain", "random"]) -> None:
        sample = Sample.model_validate(
            {"reason": reason, "bundle_id": look.model.bundle_id, "boxes": look.found.to_json()}
        )
        stem = f"{datetime.fromtimestamp(look.shot.time, timezone.utc):%Y%m%dT%H%M%S}Z-{reason}"
        try:
            if len(list(self._folder.glob("*.json"))) < self._a_day:
                require_space(self._folder)
                write_atomically(self._folder / f"{stem}.jpg", [look.shot.jpeg()])
                write_atomically(self._folder / f"{stem}.json", [sample.encode()])
        except OSError as error:
            log.warning("cannot keep a frame for retraining: %s", describe(error))
