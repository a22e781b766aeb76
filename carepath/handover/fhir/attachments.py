"""The text of a note or a report that the export holds. No link is ever fetched."""

import base64
import html
import re
import tempfile
from email.message import Message
from pathlib import Path
from typing import Any

from carepath._util.files.documents import read_document
from carepath.errors import InputError
from carepath.handover.fhir.export import Record
from carepath.handover.fhir.resource import LeftOutError, Resource, first, items

_FORMATS = {  # the best first
    "text/plain": ".txt",
    "text/markdown": ".txt",
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "application/pdf": ".pdf",
}
_MARKUP = (
    (r"<!--.*?(-->|$)|<(head|script|style|del)\b.*?(</\2>|$)|\s+", " "),
    (r"</t[dh]>", " | "),
    (r"<sup>", "^"),
    (r"<br\b[^<>]*>|</(p|div|tr|li|h\d|pre|caption)>", "\n"),
    (r"<[/!?a-z][^<>]*>", ""),
    (r" *\n *", "\n"),
)


def attached_text(record: Record, resource: Resource) -> str:
    """Attachments of one format are pages. Those of another are the same document again."""
    attachments = items(resource.data, "content.attachment presentedForm")
    held = [_held(record, resource, attachment) for attachment in attachments]
    for media, suffix in _FORMATS.items():
        pages = [page for page in held if page[0].get_content_type() == media]
        if pages and all(data for _, data in pages):
            return "\n\n".join(_text(*page, suffix) for page in pages)
    if any(data for _, data in held):
        raise LeftOutError("an attachment that is not text, HTML, Word or PDF")
    raise LeftOutError("an attachment that is not in the export")


def _held(record: Record, resource: Resource, attachment: Any) -> tuple[Message, str]:
    link = {"reference": first(attachment, "url")}
    sources = [attachment, *(each.data for each in record.resolve(resource, link, "Binary"))]
    header = Message()
    header["Content-Type"] = first(sources, "contentType") or "unknown/unknown"
    return header, first(sources, "data")


def _text(header: Message, data: str, suffix: str) -> str:
    try:
        content = base64.b64decode(data)
        if suffix in (".docx", ".pdf"):
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, f"attachment{suffix}")).write_bytes(content)
                return read_document(file)
        text = content.decode(header.get_content_charset("utf-8")).removeprefix("\ufeff")
    except (ValueError, LookupError, InputError):
        raise LeftOutError("an attachment with no readable text") from None
    if suffix == ".html":
        for markup, plain in _MARKUP:
            text = re.sub(markup, plain, text, flags=re.IGNORECASE | re.DOTALL)
        text = html.unescape(text)
    if not text.strip() or "\0" in text:
        raise LeftOutError("an attachment with no readable text")
    return "\n".join(text.strip().splitlines())
