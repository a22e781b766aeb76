"""A table in LaTeX that fits the page, and needs no package but booktabs.

LaTeX never breaks a table, so widths are estimated here. Long texts wrap, and columns or rows that
still do not fit go on in a further float under the same number.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len

from carepath._util.console import printable
from carepath.report.blocks import Column, Figure, Table, fitting

_WIDTH, _HEIGHT = 42.0, 54
"""The article class's text block in 8 point type: ems across, and lines down."""
_GAP, _NAME, _TEXT, _LETTER = 1, 12, 28, 0.54
"""In ems: between columns, the widest name beside figures, the widest other text, and a letter."""
_ASIDE = 0.9
"""The small type's width, against the table's."""
_LONGEST_CELL = 600

_SIGNS = {"·": "cdot", "×": "times", "±": "pm", "≤": "le", "≥": "ge", "≈": "approx", "★": "star"}
_SIGNS |= {"↑": "uparrow", "↓": "downarrow", "→": "rightarrow", "Δ": "Delta", "μ": "mu"}
_SIGNS |= {"α": "alpha", "β": "beta", "γ": "gamma", "κ": "kappa"}
_WIDE = frozenset([*"%&#@_<>=+-mwMW", *_SIGNS])
_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},
        **{sign: f"$\\{name}$" for sign, name in _SIGNS.items()},
        **{numeral: unicodedata.normalize("NFKC", numeral) for numeral in "ⅠⅡⅢⅣ"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "†": r"\dag{}",
        "\0": r"\allowbreak{}",
    }
)


@dataclass(frozen=True)
class _Cell:
    """`aside` is a figure's counts and interval, in small type below it."""

    text: str
    lines: float = 1
    aside: str = ""


@dataclass(frozen=True)
class _Column:
    side: str
    width: float
    heading: _Cell
    cells: Sequence[_Cell]


def as_latex(table: Table, caveat: str) -> str:
    """The names and the `caveat` stand in each float, and a baseline stays beside its figure."""
    columns, title = table.columns, table.title
    names = max(1, next((i for i, column in enumerate(columns) if column.figures), 1))
    for widest in range(_NAME, 3, -1):
        left = [_laid_out(column, widest) for column in columns[:names]]
        room = _WIDTH - sum(column.width + _GAP for column in left)
        # Below 8 ems, plain words would break, so names yield only until one figure fits.
        if room >= (_NAME + 6 if widest > 7 else _NAME + 2):
            break
    rest = [
        [_laid_out(x, _NAME if x.figures or columns[2:] else _TEXT)]
        + ([_laid_out(replace(x.constants, heading="Constant"), _NAME)] if x.constants else [])
        for x in columns[names:]
    ]
    caption, floats = f"{title}. {table.note} {caveat}", list[str]()
    for part in fitting(rest, room, lambda group: sum(x.width + _GAP for x in group)):
        shown = [*left, *(column for group in part for column in group)]
        above = max(column.heading.lines for column in shown) + 1.4 * _lines(caption, 34) + 4
        for rows in fitting(list(_rows(shown)), _HEIGHT - above, lambda row: row[1]):
            floats.append(_float(shown, [text for text, _ in rows], caption, first=not floats))
            caption = f"{title}, continued. {caveat}"
    if len(floats) > 1:  # LaTeX holds only so many floats that wait for a page
        floats = ["\n".join([*part, "\\clearpage\n"]) for part in fitting(floats, 10, lambda _: 1)]
    needs = r"% Needs \usepackage{booktabs}."
    if max("".join(floats)) > "\xff":
        needs += r" Compile with XeLaTeX, and for Chinese \usepackage{xeCJK}."
    return "\n".join([needs, *floats])


def _float(columns: Sequence[_Column], rows: Sequence[str], caption: str, *, first: bool) -> str:
    """With graphicx loaded, it also shrinks into a narrower page, such as one of two columns."""
    return "\n".join(
        [
            r"\begin{table}[htbp]" + ("" if first else r"\addtocounter{table}{-1}"),
            rf"\centering\caption{{{_escaped(caption, 8)}}}\smallskip",
            r"\footnotesize\setlength{\tabcolsep}{4pt}\providecommand{\resizebox}[3]{#3}",
            r"\def\result#1#2{\begin{tabular}[t]{@{}r@{}}#1\\[-1pt]\scriptsize#2\\[2pt]\end{tabular}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(column.side for column in columns)}}}",
            *(r"\toprule", " & ".join(column.heading.text for column in columns) + r" \\"),
            *(r"\midrule", *rows, r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""),
        ]
    )


def _rows(columns: Sequence[_Column]) -> Iterator[tuple[str, float]]:
    """Each with its height in lines."""
    for cells in zip(*(column.cells for column in columns), strict=True):
        texts = (
            rf"\result{{{cell.text}}}{{{cell.aside}}}" if cell.aside else cell.text
            for cell in cells
        )
        yield " & ".join(texts) + r" \\", max(cell.lines for cell in cells) + 0.1


def _laid_out(column: Column, widest: float) -> _Column:
    texts = [_plain("–" if cell is None else cell) for cell in column.cells]
    asides = [cell.aside if isinstance(cell, Figure) else "" for cell in column.cells]
    heading = _plain(column.heading)
    width = max(
        min(widest, max(map(_ems, [*texts, *heading.split()]), default=0)),
        *(_ASIDE * _ems(aside) for aside in asides),
    )
    side = "r" if column.figures else "l"
    cells = [
        _Cell(_escaped(text), 2.2, _escaped(aside)) if aside else _wrapped(text, width, side, "t")
        for text, aside in zip(texts, asides, strict=True)
    ]
    return _Column(side, width, _wrapped(heading, width, side, "b"), cells)


def _plain(cell: str | Figure) -> str:
    text = cell.text if isinstance(cell, Figure) else " ".join(cell.split())
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}..."


def _wrapped(text: str, width: float, side: str, anchor: str) -> _Cell:
    if _ems(text) <= width:
        return _Cell(_escaped(text))
    ragged = r"\raggedleft" if side == "r" else r"\raggedright"
    box = rf"\parbox[{anchor}]{{{width:.1f}em}}{{{ragged}\strut {_escaped(text, width)}\strut}}"
    return _Cell(box, _lines(text, width))


def _lines(text: str, width: float) -> int:
    """A ragged line is about three quarters full."""
    return math.ceil(_ems(text) / (0.75 * width))


def _ems(text: str) -> float:
    wide = sum(map(str.isupper, text)) + sum(map(_WIDE.__contains__, text))
    narrow = sum(map(text.count, " .,il"))
    return _LETTER * (cell_len(text) + 0.55 * wide - 0.4 * narrow)


def _escaped(text: str, width: float = math.inf) -> str:
    """A word that is longer than `width`, such as a path, may break after a sign or anywhere."""

    def breakable(word: re.Match[str]) -> str:
        if _ems(word[0]) <= width:
            return word[0]
        parts = re.split(r"(?<=[/_=,.-])", word[0])
        return "\0".join(part if _ems(part) <= width else "\0".join(part) for part in parts)

    text = printable(" ".join(text.split()))
    if width < math.inf:
        text = re.sub(r"[!-ӿ]+", breakable, text)
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", text.translate(_ESCAPES))
