"""The text of a report. What cannot be read whole is an error, never an empty or shorter note."""

import html
import io
import itertools
import logging
import re
import textwrap
import unicodedata
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from carepath._util.files.text import MAX_CHARACTERS, cohort_text, read_text
from carepath._util.wording import some
from carepath.errors import InputError

SUFFIXES = (".txt", ".md", ".docx", ".pdf")
STAMP_CHARACTERS = 200  # a scanner or fax may print this much text on a page that is a picture

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # also the wrapper of a .docx with a password
# Deleted or moved text, a text box's second copy, pictures, hidden text, and a strike that is off.
_UNSEEN = (
    "//*[local-name()='del' or local-name()='moveFrom' or local-name()='Fallback'"
    " or local-name()='docPr' or local-name()='blip' or local-name()='imagedata']"
    " | //*[local-name()='tr'][*[local-name()='trPr']/*[local-name()='del']]"
    " | //*[local-name()='r'][*[local-name()='rPr']/*[local-name()='vanish']"
    "[not(@*='0' or @*='false')]]"
    " | //*[local-name()='strike' or local-name()='dstrike'][@*='0' or @*='false']"
)
# The library reads 10⁵ as 105 where the 5 is only raised, as LibreOffice does, or in an equation.
_FIRST_TEXT = "/descendant::*[local-name()='t'][1]"
_SIGNS = {
    "^": f"//*[local-name()='sup']{_FIRST_TEXT}"
    " | //*[local-name()='r'][*/*[local-name()='position']/@* > 3][string-length() < 4]"
    f"[not(preceding-sibling::*[1]/*/*[local-name()='position']/@* > 3)]{_FIRST_TEXT}",
    "/": f"//*[local-name()='den']{_FIRST_TEXT}",
}
# Word's "Insert symbol" stores a font and a place in it, which by itself would make ≥5 read ³5.
_SYMBOLS = {
    "Symbol": dict(zip("£³±´°»®\xad¯·abgm-+<>", "≤≥±×°≈→↑↓•αβγμ−+<>", strict=True)),
    "Wingdings": dict(zip("þý¨oüûàáâ", "☑☒☐☐✓✗→↑↓", strict=True)),
    "Wingdings 2": dict(zip("RST£PO", "☑☒☒☐✓✗", strict=True)),
}
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_RADICALS = re.compile("[\u2f00-\u2fdf]")  # which PDFs hold for the characters that look the same


def read_document(path: Path, encoding: str | None = None, *, flowing: bool = False) -> str:
    """`encoding` is that of a .txt or .md file that is not Unicode. Raises `InputError`.

    `flowing` reads a PDF in the order in which it was typeset, so that columns follow each other.
    """
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path} is no document. Save it as one of {', '.join(SUFFIXES)}.")
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    try:
        with cohort_text(encoding):
            read = _docx if suffix == ".docx" else read_text
            text = _pdf(path, flowing) if suffix == ".pdf" else read(path)
    except InputError:
        raise
    except Exception as error:  # a damaged file fails anywhere in the library
        raise InputError(
            f"{path} cannot be read as {suffix} ({error}). Save or export it again."
        ) from error
    if "\0" in text:
        raise InputError(f"{path} holds bytes that are no text. Save it again as UTF-8 text.")
    if not text.strip():
        raise InputError(
            f"{path} holds no text. If it is a picture of a report, run OCR on it or type it out."
        )
    lines = "\n".join(line.rstrip() for line in unicodedata.normalize("NFC", text).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip("\n")


def _docx(path: Path) -> str:
    """As Word prints it with all changes accepted: with headers and text boxes, and no comments."""
    from docx2python import docx2python

    with path.open("rb") as file:
        if file.read(4) == _OLD_OFFICE:
            raise InputError(f"{path} has a password or is an old .doc file. Save it as .docx.")
    with docx2python(_as_printed(path), html=True) as document:
        if not any(line.strip(" |") for line in _lines(document.body_pars)):
            return ""  # a letterhead above a pasted scan
        return "\n".join(_lines(document.document_pars))


def _as_printed(path: Path) -> io.BytesIO:
    """The library joins neighbouring runs as it opens a file, so what is unseen goes first."""
    from lxml import etree

    printed = io.BytesIO()
    with zipfile.ZipFile(path) as saved, zipfile.ZipFile(printed, "w") as copy:
        parts = [part for part in saved.infolist() if part.filename.endswith((".xml", ".rels"))]
        if sum(part.file_size for part in parts) > MAX_CHARACTERS:
            raise InputError(f"{path} unpacks to over {MAX_CHARACTERS >> 20} MiB. Split it.")
        for part in parts:
            root = etree.fromstring(saved.read(part), etree.XMLParser(resolve_entities=False))
            if root.xpath("//*[local-name()='altChunk']"):
                raise InputError(f"{path} embeds another document. Open it in Word and save it.")
            for unseen in root.xpath(_UNSEEN):
                unseen.getparent().remove(unseen)
            for mark in list(root.iter("{*}sym", "{*}noBreakHyphen", "{*}dstrike")):
                _spell(mark, path)
            for sign, query in _SIGNS.items():
                for text in root.xpath(query):
                    text.text = sign + (text.text or "")
            if "w" in root.nsmap and "r" not in root.nsmap:  # the library looks it up, used or not
                etree.cleanup_namespaces(root, {"r": _RELATIONS}, keep_ns_prefixes=["r"])
            copy.writestr(part.filename, etree.tostring(root))
    return printed


def _spell(mark: Any, path: Path) -> None:
    """Rewrites what the library would drop or misread, as the hyphen of 3-4."""
    space, _, name = mark.tag.partition("}")
    mark.tag = space + ("}strike" if name == "dstrike" else "}t")
    if name == "noBreakHyphen":
        mark.text = "-"
    elif name == "sym":
        font, code = mark.get(space + "}font"), int(mark.get(space + "}char"), 16)
        own_font = font in _SYMBOLS or code >> 8 == 0xF0
        mark.text = _SYMBOLS.get(font, {}).get(chr(code & 0xFF)) if own_font else chr(code)
        if not mark.text:
            raise InputError(
                f"{path} has a symbol of the font {font} ({code:X}) that is not known as text. "
                "Type it as a character."
            )


def _lines(tables: Any) -> Iterator[str]:
    """The library gives running text as a table of one cell."""
    for row in itertools.chain.from_iterable(tables):
        cells = ["\n".join(map(_paragraph, cell)) for cell in row]
        if len(cells) == 1:
            yield cells[0]
        else:
            yield f"| {' | '.join(' '.join(cell.split()) for cell in cells)} |"


def _paragraph(paragraph: Any) -> str:
    """Without its format, 10⁵ would read 105, and what was struck out would stand."""
    text = "".join(paragraph.run_strings).replace("<sup>", "^")
    return html.unescape(re.sub(r"</?[a-z][^<>]*>", "", re.sub("</?s>", "~~", text)))


def _pdf(path: Path, flowing: bool) -> str:
    """Laid out as on the page, so that a table keeps its rows and its empty cells."""
    import pdfplumber
    from pdfminer.pdfdocument import PDFPasswordIncorrect

    logging.getLogger("pdfminer").setLevel(logging.ERROR)  # it remarks on every font of Chromium's
    pages, unread = list[str](), list[str]()
    try:
        pdf = pdfplumber.open(path)
    except Exception as error:
        if isinstance(error.__context__, PDFPasswordIncorrect):
            raise InputError(f"{path} has a password. Save a copy without one.") from error
        raise
    with pdf:
        for page in pdf.pages:
            if any(_is_filled(note["data"]) for note in page.annots):
                raise InputError(
                    f"{path} is a form, whose entries are no part of its text. Print it to PDF."
                )
            if sum(char["matrix"][0] <= 0 for char in page.chars) > len(page.chars) / 2:
                raise InputError(f"{path}, page {page.page_number} is not upright. Rotate it.")
            _mark_powers(page.chars)
            text = page.dedupe_chars().extract_text(
                layout=True,
                x_density=5,
                x_tolerance_ratio=0.15,
                y_tolerance=5,
                use_text_flow=flowing,
            )
            if _is_picture(page, text):
                unread.append(str(page.page_number))
            pages += map(textwrap.dedent, _columns(text) if flowing else [text])
            page.close()
    if unread:
        raise InputError(
            f"{path} has no readable text on page {some(unread)}, as with a scan or a font that "
            "does not name its letters. Run OCR on it, or remove the page if it is only a figure."
        )
    return _RADICALS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), "\n".join(pages))


def _columns(page: str) -> Iterator[str]:
    """The runs of lines that start on the left, or near the middle or beyond. All are as wide."""
    runs = itertools.groupby(page.split("\n"), lambda line: line[: len(line) * 2 // 5].isspace())
    return ("\n".join(lines) for _, lines in runs)


def _is_filled(annotation: dict[str, Any]) -> bool:
    from pdfminer.pdftypes import resolve1

    value = annotation.get("V") or (resolve1(annotation.get("Parent")) or {}).get("V")
    return bool(value) and not isinstance(resolve1(value), dict)  # a signature is a dict


def _mark_powers(chars: list[dict[str, Any]]) -> None:
    for before, char in itertools.pairwise(chars):
        size = before["size"]
        raised = 0.2 * size < char["matrix"][5] - before["matrix"][5] < 0.7 * size
        if raised and char["size"] < 0.9 * size and before["text"][-1:].isdigit():
            char["text"] = "^" + char["text"]


def _is_picture(page: Any, text: str) -> bool:
    """A scan, or letters drawn as outlines or in a font that does not say which they are."""
    letters = len("".join(text.split()))
    if not letters:
        return bool(page.images or page.curves)
    covered = sum(image["width"] * image["height"] for image in page.images)
    stamped = letters < STAMP_CHARACTERS and covered > page.width * page.height / 2
    return bool(stamped or "(cid:" in text)
