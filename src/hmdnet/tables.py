"""Tables as plain text, the same on a terminal, in a log and in a file."""

from __future__ import annotations

import io
from typing import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table


def render_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    """The first `text_columns` are set left and the figures right. Cells are never read as markup."""
    figures = (Column(heading, justify="right") for heading in headings[text_columns:])
    table = Table(*headings[:text_columns], *figures, box=None)
    for row in rows:
        table.add_row(*map(str, row))
    text = io.StringIO()
    Console(file=text, width=200, color_system=None, markup=False, emoji=False).print(table)
    return "".join(line.rstrip() + "\n" for line in text.getvalue().splitlines())
