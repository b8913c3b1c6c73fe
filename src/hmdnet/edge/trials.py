"""Remembering, across crashes and restarts, that a version would not install."""

import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator, Optional, Tuple

from hmdnet.errors import HmdnetError, describe
from hmdnet.registry.rest import ServerError
from hmdnet.runtime.checks import WrongDetectionsError
from hmdnet.runtime.documents import Document
from hmdnet.runtime.files import write_atomically

MAX_ATTEMPTS = 3
REST_SECONDS = 24 * 3600
_FILE = "trial.json"


class SetAsideError(HmdnetError):
    """Nothing was tried, so there is no reason to back off."""


class _Trial(Document):
    key: str
    attempts: int = 0
    time: float = 0
    reason: str = ""


class Trials:
    def __init__(self) -> None:
        self._open: Optional[Tuple[Path, _Trial]] = None  # with the record as it was before this attempt

    @contextmanager
    def attempt(self, folder: Path, key: str, subject: object) -> Iterator[None]:
        """Count an attempt at `key` before it starts, since a bad engine can take the whole process with it."""
        file, before = folder / _FILE, _Trial(key=key)
        with suppress(OSError, HmdnetError):
            recorded = _Trial.parse(file.read_bytes(), file)
            before = recorded if recorded.key == key else before
        if before.attempts >= MAX_ATTEMPTS and abs(time.time() - before.time) < REST_SECONDS:
            raise SetAsideError(f"{subject} is set aside for a day: {before.reason}")

        def record(attempts: int, reason: str) -> None:
            write_atomically(file, [_Trial(key=key, attempts=attempts, time=time.time(), reason=reason).encode()])

        self._open = file, before
        try:
            record(before.attempts + 1, "the agent died while installing it")
            yield
            file.unlink(missing_ok=True)
        except (ServerError, OSError, KeyboardInterrupt):
            self.forgive()
            raise
        except WrongDetectionsError as error:
            record(MAX_ATTEMPTS, str(error))
            raise SetAsideError(f"{subject} is set aside for a day: {error}") from None
        except Exception as error:
            record(before.attempts + 1, describe(error))
            raise
        finally:
            self._open = None

    def forgive(self) -> None:
        """Take back the attempt that is under way, which ends through no fault of the version's."""
        if attempt := self._open:
            file, before = attempt
            try:
                write_atomically(file, [before.encode()])
            except OSError:
                file.unlink(missing_ok=True)
