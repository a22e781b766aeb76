"""The order in which a clinician lists stages, and anyone lists numbered names."""

import re
import unicodedata

_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x")
_CHINESE = "零一二三四五六七八九十"
_NUMBERS = (
    {numeral: float(value) for value, numeral in enumerate(_ROMAN, 1)}
    | {numeral: float(value) for value, numeral in enumerate(_CHINESE)}
    | {"早": 1.0, "中": 2.0, "晚": 3.0}
)
_CATEGORIES = {"x": -1.0, "a": 0.25, "is": 0.5}
"""After T, N or M, in the order of the AJCC's manual: TX, T0, Ta, Tis, T1."""
_PIECE = re.compile(
    r"(?P<number>\d+(?:\.\d+)?)"
    r"|(?<![a-z])(?P<letter>[cpyr]{0,2}[tnm])(?P<category>x|a|is)(?=[cp]?[nm][\dx]|[^a-z]|$)"
    r"|(?<![a-z\d])(?P<numeral>(?:i[vx]|vi{0,3}|i{1,3}|x)(?=[a-es]?(?![a-z]))"
    rf"|[{_CHINESE}](?=[a-c]?[期级級型线線]|$)|[早中晚](?=期))"
    r"|(?P<micro>(?<=\d)mi)|stage|[第期\s_]|(?P<other>.)"
)


def stage_order(name: str) -> tuple[list[tuple[str, float]], str]:
    """A key for `sorted`. II, Ⅱ期, 二期 and Stage 2 all have the same place, and 10 follows 2."""
    key: list[tuple[str, float]] = []
    for piece in _PIECE.finditer(unicodedata.normalize("NFKC", name).casefold()):
        if piece["letter"]:
            key += [*((x, 0.0) for x in piece["letter"]), ("", _CATEGORIES[piece["category"]])]
        elif piece["number"] or piece["numeral"]:
            key.append(("", float(piece["number"] or _NUMBERS[piece["numeral"]])))
        elif piece["micro"] or (piece["other"] in ("<", "≤") and not key):
            key.append(("", -1.0))  # T1mi comes before T1a, and <50 before 50-59
        elif piece["other"]:
            key.append((piece["other"], 0.0))
    return key, name
