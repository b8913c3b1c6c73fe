"""Remembering, across crashes and restarts, that a version would not install."""

import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from hmdnet.errors import HmdnetError, describe
from hmdnet.registry.rest import ServerError
from hmdnet.runtime.checks import WrongDetectionsError
from hmdnet.runtime.documents import Document
from hmdnet.runtime.files import write_atomically

MAX_ATTEMPTS = 3
REST_SECONDS = 24 * 3600


class SetAsideError(HmdnetError):
    """Nothing was tried, so there is no reason to back off."""


class _Trial(Document):
    key: str
    attempts: int = 0
    time: float = 0
    reason: str = ""


@contextmanager
def attempt(file: Path, key: str, subject: object) -> Iterator[None]:
    """Count an attempt at `key` before it starts, since a bad engine can take the whole process with it."""
    before = _Trial(key=key)
    with suppress(OSError, HmdnetError):
        recorded = _Trial.parse(file.read_bytes(), file)
        before = recorded if recorded.key == key else before
    if before.attempts >= MAX_ATTEMPTS and abs(time.time() - before.time) < REST_SECONDS:
        raise SetAsideError(f"{subject} is set aside for a day: {before.reason}")

    def record(attempts: int, reason: str) -> None:
        write_atomically(file, [_Trial(key=key, attempts=attempts, time=time.time(), reason=reason).encode()])

    record(before.attempts + 1, "the agent died while installing it")
    try:
        yield
    except (ServerError, OSError, KeyboardInterrupt):  # no fault of the version's
        try:
            record(before.attempts, before.reason)
        except OSError:
            file.unlink()
        raise
    except WrongDetectionsError as error:
        record(MAX_ATTEMPTS, str(error))
        raise SetAsideError(f"{subject} is set aside for a day: {error}") from None
    except Exception as error:
        record(before.attempts + 1, describe(error))
        raise
    file.unlink()
