"""A table in LaTeX. TeX itself fits it to the page: long texts wrap, and what is left shrinks."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, takewhile

from pylatexenc.latexencode import get_builtin_uni2latex_dict
from rich.cells import cell_len

from carepath._util.console import printable
from carepath.report.blocks import Column, Figure, Table, fitting

_LINES = 44
"""How many a float takes, since LaTeX never breaks one. Further rows go on in another."""
_COLUMN = 64
"""Letters in one of a paper's two columns. A wider table spans both, so as not to shrink."""
_PAGE = 120
"""Letters across both. A wider table is set narrowly, with its counts on a line of their own."""
_WIDEST = 150
"""Letters that can still be read once shrunk to the page. Further columns go on in another."""
_LONGEST_CELL = 600
_BREAK = r"\\"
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
        # As text symbols, pdfLaTeX may set these in a bitmap font, which publishers refuse.
        "★": r"$\star$",
        "†": r"$\dagger$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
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
    pairs = [
        [x, replace(x.constants, heading="Constant")] if x.constants else [x] for x in table.columns
    ]
    narrow = sum(_letters(x, narrow=False) for pair in pairs for x in pair) > _PAGE

    def letters(columns: Sequence[Column]) -> float:
        return sum(_letters(x, narrow=narrow) for x in columns)

    # The columns before the first figure say what a row is, so every float has them.
    names = list(takewhile(lambda x: not x.figures, table.columns))
    caption, label = f"{table.title}. {table.note}", f"tab:{name}"
    for some in fitting(pairs[len(names) :], max(_WIDEST - letters(names), _COLUMN), letters):
        columns = [*names, *chain(*some)]
        rows = list(zip(*(column.cells for column in columns), strict=True))
        for part in fitting(rows, _LINES, lambda row: max(_lines(x, narrow) for x in row)):
            yield _float(columns, part, f"{caption} {caveat}", label, narrow=narrow)
            caption, label = f"{table.title}, continued.", ""


def _float(
    columns: Sequence[Column],
    rows: Sequence[Sequence[str | Figure | None]],
    caption: str,
    label: str,
    *,
    narrow: bool,
) -> str:
    """A `varwidth` is as wide as its text, up to a limit at which the text wraps."""
    sides = "".join("r" if column.figures else "l" for column in columns)
    heading = " & ".join(
        rf"\heading{{{side}}}{{{_BREAK.join(map(_escaped, _heading(column, narrow)))}}}"
        for side, column in zip(sides, columns, strict=True)
    )
    widest = 12 if columns[2:] else 24
    wide = sum(_letters(column, narrow=narrow) for column in columns) > _COLUMN
    kind, places = ("table*", "tp") if wide else ("table", "htbp")
    return "\n".join(
        [
            rf"\begin{{{kind}}}[{places}]" + ("" if label else r"\addtocounter{table}{-1}"),
            rf"\centering\caption{{{_escaped(caption)}}}"
            + (rf"\label{{{label}}}" if label else "")
            + r"\smallskip",
            r"\footnotesize\setlength{\tabcolsep}{4pt}",
            r"\def\heading#1#2{\begin{tabular}[b]{@{}#1@{}}#2\end{tabular}}",
            rf"\def\words#1{{\begin{{varwidth}}[t]{{{widest}em}}\raggedright\strut#1\strut\end{{varwidth}}}}",
            r"\def\result#1#2{\begin{tabular}[t]{@{}r@{}}#1\\[-1pt]\scriptsize#2\\[2pt]\end{tabular}}",
            r"\def\also{\\[-2pt]\scriptsize}",
            r"\begin{adjustbox}{max totalsize={\linewidth}{0.8\textheight}}",
            *(rf"\begin{{tabular}}{{{sides}}}", r"\toprule", heading + r" \\", r"\midrule"),
            *(" & ".join(_cell(x, narrow) for x in row) + r" \\" for row in rows),
            *(r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", rf"\end{{{kind}}}", ""),
        ]
    )


def _heading(column: Column, narrow: bool) -> list[str]:
    """Its lines, which may also break after the signs in an arm's name."""
    words = re.findall(r"[^\s_/\u2e80-\uffff]{1,16}[\s_/]*|.", " ".join(column.heading.split()))
    return ["".join(line).strip() for line in fitting(words, 11 if narrow else 20, cell_len)]


def _asides(cell: Figure, narrow: bool) -> list[str]:
    """The lines in small type below a figure."""
    return [*filter(None, (cell.counts, cell.interval) if narrow else (cell.aside,))]


def _letters(column: Column, *, narrow: bool) -> float:
    """About how wide it is. Counts and intervals are in smaller type, and long texts wrap."""
    cells = (
        max([len(x.text), *(0.85 * len(line) for line in _asides(x, narrow))])
        if isinstance(x, Figure)
        else cell_len(x or "")
        for x in column.cells
    )
    return 2 + min(24, max(0, *map(cell_len, _heading(column, narrow)), *cells))


def _lines(cell: str | Figure | None, narrow: bool) -> int:
    if isinstance(cell, Figure):
        return 1 + len(_asides(cell, narrow))
    return 1 + min(cell_len(cell or ""), _LONGEST_CELL) // 24


def _cell(cell: str | Figure | None, narrow: bool) -> str:
    if isinstance(cell, Figure):
        text = _escaped(cell.text)
        below = r"\also ".join(map(_escaped, _asides(cell, narrow)))
        return rf"\result{{{text}}}{{{below}}}" if below else text
    text = "–" if cell is None else " ".join(cell.split())
    shown = _escaped(text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}...")
    return rf"\words{{{shown}}}" if cell_len(text) > 16 else shown


def _escaped(text: str) -> str:
    """A long word, such as a path, may break after a sign, or failing that every few letters."""
    text = printable(" ".join(text.split()))
    text = re.sub(r"[!-ӿ]{20,}", lambda word: "\0".join(_PIECE.findall(word[0])), text)
    text = re.sub(r"-(?=-)", "-\0", text)  # or TeX would join them into a dash
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", text.translate(_ESCAPES))
