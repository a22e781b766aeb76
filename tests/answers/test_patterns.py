"""The reader must read alike on every Python that CarePath supports."""

import re

from tests.helpers import ROOT


def test_no_group_is_repeated_possessively():
    """Before 3.11.5, as on Debian 12, `(?:a|b)*+` matches wrongly. Write `(?>(?:a|b)*)`."""
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{+\d*,?\d*\}+)\+")
    assert possessive.search("(?:a|b)*+") and not possessive.search(r"(?>(?:a|b)*)\)*+")
    files = (file for folder in ("carepath", "imaging") for file in (ROOT / folder).rglob("*.py"))
    assert [file.name for file in files if possessive.search(file.read_text("utf-8"))] == []
