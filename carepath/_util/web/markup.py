"""HTML in which every string is text unless it was built here."""

import base64
import json
from collections.abc import Iterable
from typing import TypeAlias

from isal import isal_zlib
from markupsafe import Markup, escape

Content: TypeAlias = "str | Iterable[Content] | None"


def tag(spec: str, *children: Content, **attributes: str | bool | None) -> Markup:
    """`spec` is like `td.figure`. An attribute's underscores become hyphens."""
    name, *classes = spec.split(".")
    given = {"class": " ".join(classes) or None} | attributes
    written = "".join(
        f' {key.replace("_", "-")}="{"" if value is True else escape(value)}"'
        for key, value in given.items()
        if value is not None and value is not False
    )
    return Markup(f"<{name}{written}>{joined(children)}</{name}>")


def joined(content: Content) -> Markup:
    if content is None or isinstance(content, str):
        return escape(content or "")
    return Markup("".join(map(joined, content)))


def packed(data: object) -> str:
    """JSON as deflated base64, which is small and means nothing to an HTML parser."""
    text = json.dumps(data, separators=(",", ":"))
    return base64.b64encode(isal_zlib.compress(text.encode())).decode()
