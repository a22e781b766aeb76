"""Text files with any line ending: Unicode, or in the encoding that their cohort names."""

import codecs
import gzip
import io
import string
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, BinaryIO, TextIO, cast

from pydantic import AfterValidator

from carepath.errors import InputError

MAX_CHARACTERS = 64 * 2**20  # of one document, or of one line of a JSONL file
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(
            f"{name!r} is no text encoding. Give a name that Python knows, such as gb18030, big5, "
            "cp932 (Japanese), cp949 (Korean), cp1250, cp1251 or cp1252"
        ) from None
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(_text_encoding)]


_COHORT_ENCODING: ContextVar[str | None] = ContextVar("cohort_encoding", default=None)


@contextmanager
def cohort_text(encoding: str | None) -> Iterator[None]:
    """Within this, a file without a byte-order mark is read in `encoding`, by whichever reader."""
    token = _COHORT_ENCODING.set(encoding or "utf-8")
    try:
        yield
    finally:
        _COHORT_ENCODING.reset(token)


def read_text(path: Path) -> str:
    """The whole file, with every line ending as a newline."""
    with _opened(path) as stream:
        text = stream.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{path} is over the limit of {MAX_CHARACTERS // 2**20} MiB for one document. "
            "Split it, or use JSONL."
        )
    return text


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines of a file of any length."""
    with _opened(path) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_CHARACTERS:
                raise InputError(
                    f"{path}, line {number} is over the limit of {MAX_CHARACTERS // 2**20} MiB. "
                    "Put one record on each line."
                )
            # Files joined with `cat` keep each part's byte-order mark.
            yield number, line.removeprefix("\ufeff")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write UTF-8 text that takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        # Half a surrogate pair, which a model can emit, is written as its JSON escape.
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as stream:
            yield stream
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _as_utf8(raw: BinaryIO, encoding: str) -> str | None:
    """If all of the file is UTF-8 too, and then says something else: a sample of that."""
    raw.seek(0)
    sample = None
    try:
        for text in codecs.iterdecode(iter(lambda: raw.read(2**16), b""), "utf-8"):
            if "\0" in text or "\x1b" in text:  # UTF-16 and ISO-2022 pass for UTF-8
                return None
            if not sample and text.encode().decode(encoding, "replace") != text:
                sample = text.lstrip(string.printable)[:12] or text[:12]
    except UnicodeError:
        return None
    return sample


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path.")
    named = _COHORT_ENCODING.get()
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            raw = cast(BinaryIO, file)
            start = raw.read(4)
            marked = (name for mark, name in _MARKS if start.startswith(mark))
            encoding = next(marked, named or "utf-8")
            if encoding == "utf-8" and b"\0" in start[:2]:  # UTF-16 would pass for it, garbled
                raise UnicodeError
            if encoding == named != "utf-8" and (other := _as_utf8(raw, encoding)):
                raise InputError(
                    f"{path} could be UTF-8 text ({other!r}), which cohort.encoding={named} would "
                    'garble. Save it as "UTF-8 with BOM", or remove the key if no file needs it.'
                )
            raw.seek(0)
            yield io.TextIOWrapper(raw, encoding=encoding)
    except UnicodeError as error:
        fix = ", or name its encoding with cohort.encoding=NAME" if named else ""
        raise InputError(f"{path} is not {encoding} text. Save it as UTF-8{fix}.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {error}.") from error
