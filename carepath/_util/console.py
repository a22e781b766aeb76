"""The terminal. Users' and models' text is printed as text: no markup and no control codes."""

import io
import re
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: object) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def console() -> "Console":
    from rich.console import Console

    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors != "replace":
        sys.stdout.reconfigure(errors="replace")  # its encoding may lack a dash or an arrow
    made = Console(markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = 160
    return made


def show(*items: "RenderableType") -> None:
    terminal = console()
    for item in items:
        if isinstance(item, str):
            terminal.print(printable(item), soft_wrap=not terminal.is_terminal)
        else:
            terminal.print(item)


def table(title: str | None, header: list[str], rows: list[list[str]], *, left: int = 1) -> "Table":
    """The first `left` columns are names, and the rest are figures."""
    from rich import box
    from rich.table import Table

    made = Table(box=box.SIMPLE_HEAD, title_justify="left", title_style="bold", pad_edge=False)
    made.title = title and printable(title)
    made.min_width = len(title or "")
    for index, name in enumerate(header):
        made.add_column(
            printable(name), justify="left" if index < left else "right", overflow="fold"
        )
    for row in rows:
        made.add_row(*map(printable, row))
    return made
