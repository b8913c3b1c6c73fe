"""Work that repeats, and backs off while it fails."""

from __future__ import annotations

import logging
import random
import threading
import time
from dataclasses import dataclass
from typing import Callable

from hmdnet.edge.trials import SetAsideError
from hmdnet.errors import describe

log = logging.getLogger(__name__)


@dataclass
class Chore:
    name: str
    work: Callable[[], None]
    period: float  # seconds
    longest_pause: float
    problem: str | None = None
    due: float = 0  # by the monotonic clock
    _pause: float = 0

    def run(self) -> None:
        try:
            self.work()
            problem, back_off = None, False
        except Exception as error:  # a device at the roadside carries on, and says what is wrong
            problem, back_off = describe(error), not isinstance(error, SetAsideError)
        if problem != self.problem:
            log.log(logging.ERROR if problem else logging.INFO, "%s: %s", self.name, problem or "working again")
        self.problem = problem
        self._pause = max(self.period, min(2 * max(self._pause, self.period), self.longest_pause) if back_off else 0)
        # Jitter, so that a fleet that lost its server does not return to it in step.
        self.due = time.monotonic() + self._pause * random.uniform(0.75, 1)

    def start(self, stop: threading.Event) -> threading.Thread:
        """Repeat it on a thread of its own."""

        def repeat() -> None:
            while not stop.wait(self.seconds_left):
                self.run()

        thread = threading.Thread(target=repeat, name=self.name, daemon=True)
        thread.start()
        return thread

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.due - time.monotonic())
