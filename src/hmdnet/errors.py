"""The exceptions that users are meant to see."""

from __future__ import annotations

import io
import sys
from contextlib import contextmanager
from typing import Iterator


class HmdnetError(Exception):
    """A fault that the user can mend. Its message gives the place, the cause and the way out."""

    transient = False  # whether trying again, with nothing changed, may succeed


class TransientError(HmdnetError):
    transient = True


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, (HmdnetError, OSError)) else f"{type(error).__name__}: {error}"


def printable(text: str) -> str:
    """What a device sent must not drive the terminal that shows it."""
    return "".join(character if character.isprintable() else " " for character in text)


def print_error(error: Exception) -> None:
    print(f"error: {describe(error)}", file=sys.stderr)


@contextmanager
def exit_on_error(transient_status: int = 1) -> Iterator[None]:
    """End the process with the message alone, where a traceback would not help."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class's name may be beyond the terminal's encoding
    try:
        yield
    except (HmdnetError, OSError) as error:
        print_error(error)
        raise SystemExit(transient_status if getattr(error, "transient", False) else 1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
