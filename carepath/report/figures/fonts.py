"""Fonts that have every character of a text, and how wide the text is in them."""

from functools import cache

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import text_to_path

from carepath.errors import InputError

_OWN = "DejaVu Sans"
"""It comes with matplotlib."""


def font_for(text: str, size: float, *, bold: bool = False) -> FontProperties:
    """Other fonts may have no bold, so only a text in Latin letters is bold."""
    families = list(dict.fromkeys([_OWN, *(_family(x) for x in text if x != "\n")]))
    weight = "bold" if bold and max(text, default="") < "\u0250" else "normal"
    return FontProperties(family=families, size=size, weight=weight)


def width_of(text: str, size: float, *, bold: bool = False) -> float:
    """Of its longest line, in points."""
    return size * max(sum(_width(x, bold) for x in line) for line in text.split("\n"))


def is_truetype(family: str) -> bool:
    path = font_manager.findfont(FontProperties(family=[family]))
    return _has_truetype(font_manager.get_font(path))


def _has_truetype(font: FT2Font) -> bool:
    """Otherwise its outlines are PostScript's, as in Noto Sans CJK."""
    profile = font.get_sfnt_table("maxp")
    return profile is not None and profile["version"] == (1, 0)


@cache
def _width(character: str, bold: bool) -> float:
    """Measured between two bars, since a space has no width of its own."""
    font = font_for(character, 100, bold=bold)
    framed, frame = (
        text_to_path.get_text_width_height_descent(x, font, ismath=False)[0]
        for x in (f"|{character}|", "||")
    )
    return (framed - frame) / 100


@cache
def _family(character: str) -> str:
    own = font_manager.findfont(FontProperties(family=[_OWN]))
    if font_manager.get_font(own).get_char_index(ord(character)):
        return _OWN
    for path, font in _installed().items():
        if font.get_char_index(ord(character)):
            # Matplotlib's own list is as old as its cache, and lacks a font installed since.
            font_manager.fontManager.addfont(path)
            # Noto's one file starts with the Japanese shapes of the characters.
            chinese = font.family_name.replace("CJK JP", "CJK SC")
            return chinese if chinese in font_manager.get_font_names() else font.family_name
    raise InputError(
        f"No font on this machine has the character {character!r} (U+{ord(character):04X}), so no "
        "figure was written. Put a .ttf, .ttc or .otf file that has it in ~/.fonts, or install "
        "one. For Chinese: apt install fonts-wqy-microhei"
    )


@cache
def _installed() -> dict[str, FT2Font]:
    """TrueType first, which publishers prefer, and then those with the most characters."""
    fonts = {}
    for path in sorted(font_manager.findSystemFonts()):
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):
            continue
        plain = font.style_name in ("Regular", "Book", "Medium", "Light", "Normal", "Roman")
        # macOS has a font that draws a box for every character.
        boxes = "lastresort" in font.family_name.lower().replace(" ", "")
        if font.scalable and plain and not boxes:
            fonts[path] = font
    return dict(sorted(fonts.items(), key=lambda x: (not _has_truetype(x[1]), -x[1].num_glyphs)))
