"""A figure that is as wide as a paper's column, and grows downwards as it is filled.

Places are in points from the top left corner. Every text is measured and wrapped before anything
is put below it, so nothing prints over anything else, however long the names are.
"""

import io
import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox

from carepath._util.console import printable
from carepath.report.figures.fonts import font_for, is_truetype, width_of

COLUMN, PAGE = 8 / 2.54 * 72, 16 / 2.54 * 72
"""8 and 16 cm, which fit LaTeX's two-column article as they are."""
SIZE, SMALL = 7.0, 6.0
LEADING = 1.25
INK, SOFT, FAINT = "#111111", "#4d4d4d", "#dddddd"
_EDGE = 2.0
_WORD = re.compile(r"(?:[★†↑↓≈] )?[^\s_/\u2e80-\uffff-]+[\s_/-]*|.")
_STYLE = {
    "svg.hashsalt": "carepath",
    "text.parse_math": False,
    "font.size": SMALL,
    "axes.linewidth": 0.5,
    "axes.edgecolor": SOFT,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.4,
    **{f"{x}tick.major.{k}": v for x in "xy" for k, v in (("size", 2), ("width", 0.5), ("pad", 2))},
}

# It remarks on every table of a font that a PDF does not need.
logging.getLogger("fontTools").setLevel(logging.ERROR)

Style = Mapping[str, Any]
"""Of a line or its markers."""


def wrapped(text: str, room: float, size: float = SIZE, *, bold: bool = False) -> str:
    """Lines break after a space or a sign, and within a word only if it is longer than a line."""
    lines = [""]
    for word in _WORD.findall(printable(unicodedata.normalize("NFC", " ".join(text.split())))):
        for piece in [word] if width_of(word.rstrip(), size, bold=bold) <= room else word:
            if lines[-1] and width_of((lines[-1] + piece).rstrip(), size, bold=bold) > room:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


def height_of(text: str, size: float = SIZE) -> float:
    return LEADING * size * (1 + text.count("\n")) if text else 0


class Sheet:
    def __init__(self, width: float, across: int) -> None:
        self.across = across
        """The most panels that stand side by side."""
        self.width = width - 2 * _EDGE
        self.y = 0.0
        """How far down it is filled."""
        self.figure = Figure((1, 1))
        self._points = Affine2D().scale(1 / 72, -1 / 72) + self.figure.transFigure

    def text(
        self, x: float, y: float, text: str, size: float = SIZE, *, bold: bool = False, **how: Any
    ) -> None:
        font, how = font_for(text, size, bold=bold), {"va": "top", "color": INK} | how
        self.figure.text(x, y, text, font=font, transform=self._points, **how)

    def paragraph(self, text: str, size: float, *, bold: bool = False, colour: str = INK) -> None:
        for line in wrapped(text, self.width, size, bold=bold).splitlines():
            self.text(0, self.y + size, line, size, bold=bold, color=colour, va="baseline")
            self.y += LEADING * size
        self.y += 2

    def legend(self, entries: Mapping[str, Style]) -> None:
        x, line = 0.0, 0.0
        entries = {name: style for name, style in entries.items() if name}
        for name, style in entries.items():
            text = wrapped(name, self.width - 26)
            if x + (width := 19 + width_of(text, SIZE)) > self.width:
                x, self.y, line = 0, self.y + line, 0
            sample = [x, x + 8, x + 16], [self.y + SIZE / 2] * 3
            self.figure.add_artist(Line2D(*sample, transform=self._points, markevery=[1], **style))
            self.text(x + 19, self.y + height_of(text) / 2 - 0.5, text, va="center")
            x, line = x + width + 7, max(line, height_of(text) + 1)
        self.y += line + 3 * bool(entries)

    def axes(self, x: float, width: float, height: float) -> Axes:
        """With its top at `y`, which stays where it is."""
        return self.figure.add_axes((x / 72, -(self.y + height) / 72, width / 72, height / 72))

    @property
    def box(self) -> Bbox:
        corners = -_EDGE, -self.y, self.width + _EDGE, _EDGE
        return Bbox.from_extents(*(each / 72 for each in corners))


def saved(sheets: Iterable[Sheet], extension: str) -> bytes:
    """Only a PDF takes several sheets. Give a generator, so that each is drawn in our style.

    The user's own matplotlib settings are set aside, and no date is written, so that the same
    results give the same file.
    """
    out = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]):
        if extension == "pdf":
            drawn = list(sheets)
            texts = (text for sheet in drawn for text in sheet.figure.findobj(Text))
            families = {family for text in texts for family in text.get_fontfamily()}
            # Matplotlib would embed any other font as if it were TrueType, which breaks the file.
            matplotlib.rcParams["pdf.fonttype"] = 42 if all(map(is_truetype, families)) else 3
            with PdfPages(out, metadata={"CreationDate": None}) as pages:
                for sheet in drawn:
                    pages.savefig(sheet.figure, bbox_inches=sheet.box)
        else:
            (sheet,) = sheets
            undated = {"Date": None} if extension == "svg" else None
            sheet.figure.savefig(
                out, format=extension, bbox_inches=sheet.box, dpi=600, metadata=undated
            )
    return out.getvalue()
