"""The one exception that users are meant to see."""

from __future__ import annotations

import sys
from contextlib import contextmanager
from typing import Iterator


class HmdnetError(Exception):
    """A fault that the user can mend. Its message gives the place, the cause and the way out."""


def print_error(error: Exception) -> None:
    if isinstance(error, OSError) and error.filename:
        print(f"error: {error.filename}: {error.strerror}", file=sys.stderr)
    else:
        print(f"error: {error}", file=sys.stderr)


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the process with the message alone, where a traceback would not help."""
    try:
        yield
    except (HmdnetError, OSError) as error:
        print_error(error)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
