"""A table in LaTeX. TeX itself fits it to the page: long texts wrap, and a wide table shrinks."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pylatexenc.latexencode import get_builtin_uni2latex_dict
from rich.cells import cell_len

from carepath._util.console import printable
from carepath.report.blocks import Column, Figure, Table, fitting

_LINES = 44
"""How many a float takes, since LaTeX never breaks one. Further rows go on in another."""
_COLUMN = 64
"""Letters in one of a paper's two columns. A wider table spans both, so as not to shrink."""
_LONGEST_CELL = 600
_PIECE = re.compile(r"(?<![^/_=.-])[^/_=.-]{1,15}(?:[/_=.-]|$)|.{1,6}")

# The library writes Cyrillic for one font encoding only, so it is kept, like Chinese.
_ESCAPES = {
    code: f"{{{command}}}" if command[-1:].isalpha() else command
    for code, command in get_builtin_uni2latex_dict().items()
    if not command.startswith((r"\CYR", r"\cyr"))
} | str.maketrans(
    {
        **{character: f"{{{character}}}" for character in "[]*"},
        **{numeral: unicodedata.normalize("NFKC", numeral) for numeral in "ⅠⅡⅢⅣ"},
        "★": r"$\star$",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "–": "--",
        "‑": "-",
        "\0": r"\allowbreak{}",
    }
)


def as_latex(tables: Mapping[str, Table], caveat: str) -> str:
    """Tables by the name in their label, `tab:NAME`."""
    floats = [text for name, table in tables.items() for text in _floats(table, name, caveat)]
    needs = r"% Needs \usepackage{adjustbox,amssymb,booktabs,varwidth}."
    if not all(map(str.isascii, floats)):
        needs += r" Compile with XeLaTeX, and for Chinese \usepackage{xeCJK}."
    if (number := len(floats)) > 10:  # LaTeX lets only so many floats wait for a page
        floats.insert(
            0, rf"\extrafloats{{{number}}}\global\advance\maxdeadcycles {5 * number}\relax"
        )
    return "\n".join([needs, *floats])


def _floats(table: Table, name: str, caveat: str) -> Iterator[str]:
    """The headings and the `caveat` stand in each float, and a baseline beside its figure."""
    columns = [
        shown
        for column in table.columns
        for shown in (column, column.constants and replace(column.constants, heading="Constant"))
        if shown
    ]
    rows = list(zip(*(column.cells for column in columns), strict=True))
    for at, part in enumerate(fitting(rows, _LINES, lambda row: max(map(_lines, row)))):
        caption = f"{table.title}, continued." if at else f"{table.title}. {table.note}"
        yield _float(columns, part, f"{caption} {caveat}", label=None if at else f"tab:{name}")


def _float(
    columns: Sequence[Column],
    rows: Sequence[Sequence[str | Figure | None]],
    caption: str,
    *,
    label: str | None,
) -> str:
    """A `varwidth` is as wide as its text, up to a limit at which the text wraps."""
    sides = "".join("r" if column.figures else "l" for column in columns)
    heading = " & ".join(
        rf"\heading{{\ragged{'left' if column.figures else 'right'} {_escaped(column.heading)}}}"
        for column in columns
    )
    widest = 12 if columns[2:] else 24
    kind, places = ("table*", "tp") if sum(map(_letters, columns)) > _COLUMN else ("table", "htbp")
    return "\n".join(
        [
            rf"\begin{{{kind}}}[{places}]" + ("" if label else r"\addtocounter{table}{-1}"),
            rf"\centering\caption{{{_escaped(caption)}}}"
            + (rf"\label{{{label}}}" if label else "")
            + r"\smallskip",
            r"\footnotesize\setlength{\tabcolsep}{4pt}",
            r"\def\heading#1{\begin{varwidth}[b]{10em}\strut#1\strut\end{varwidth}}",
            rf"\def\words#1{{\begin{{varwidth}}[t]{{{widest}em}}\raggedright\strut#1\strut\end{{varwidth}}}}",
            r"\def\result#1#2{\begin{tabular}[t]{@{}r@{}}#1\\[-1pt]\scriptsize#2\\[2pt]\end{tabular}}",
            r"\begin{adjustbox}{max totalsize={\linewidth}{0.8\textheight}}",
            *(rf"\begin{{tabular}}{{{sides}}}", r"\toprule", heading + r" \\", r"\midrule"),
            *(" & ".join(map(_cell, row)) + r" \\" for row in rows),
            *(r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", rf"\end{{{kind}}}", ""),
        ]
    )


def _letters(column: Column) -> float:
    """About how wide it is. Counts and intervals are in smaller type, and long texts wrap."""
    cells = (
        max(len(x.text), 0.85 * len(x.aside)) if isinstance(x, Figure) else cell_len(x or "")
        for x in column.cells
    )
    return 2 + min(24, max(0, cell_len(column.heading), *cells))


def _lines(cell: str | Figure | None) -> int:
    if isinstance(cell, Figure):
        return 1 + bool(cell.aside)
    return 1 + min(cell_len(cell or ""), _LONGEST_CELL) // 24


def _cell(cell: str | Figure | None) -> str:
    """A figure's counts and interval are in small type below it."""
    if isinstance(cell, Figure):
        text = _escaped(cell.text)
        return rf"\result{{{text}}}{{{_escaped(cell.aside)}}}" if cell.aside else text
    text = "–" if cell is None else " ".join(cell.split())
    shown = _escaped(text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}...")
    return rf"\words{{{shown}}}" if cell_len(text) > 16 else shown


def _escaped(text: str) -> str:
    """A long word, such as a path, may break after a sign, or failing that every few letters."""
    text = printable(" ".join(text.split()))
    text = re.sub(r"[!-ӿ]{20,}", lambda word: "\0".join(_PIECE.findall(word[0])), text)
    text = re.sub(r"-(?=-)", "-\0", text)  # or TeX would join them into a dash
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", text.translate(_ESCAPES))
