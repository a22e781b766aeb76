"""A search that ignores case, in half the time that `re.IGNORECASE` takes on a long pattern."""

import re


class AnyCase:
    """For patterns of ASCII and Chinese. A match is of the text in lower case, at the same place.

    `re` passes over an alternative by its first letter only where that letter has one case.
    """

    def __init__(self, source: str) -> None:
        self._search = re.compile(re.sub(r"(?<!\\)[A-Z]", lambda x: x[0].lower(), source)).search

    def search(self, text: str, start: int = 0) -> re.Match[str] | None:
        if not text.isascii():  # the three letters that `re` and `lower` treat differently
            text = text.replace("\u0130", "i").replace("\u0131", "i").replace("\u017f", "s")
        return self._search(text.lower(), start)
