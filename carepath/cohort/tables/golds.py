"""A row's options and gold, however they are typed. Tables and question sets both read them here.

A cell is text, or in JSON and parquet also a number, a truth value, a list or a map. What could
mean two things is refused, since a misread gold credits a wrong answer without anyone seeing it.
"""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from string import ascii_uppercase
from typing import Any, Literal

from carepath._util.wording import some
from carepath.answers import fold
from carepath.cohort.gold import label_of
from carepath.cohort.source import CohortSource
from carepath.cohort.tables.sheets import plain

Options = dict[str, str]

_QUOTED = re.compile(r"""'(?>(?:[^'\\]|\\.)*)'|"(?>(?:[^"\\]|\\.)*)\"""", re.DOTALL)
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_LABELLED = re.compile(r"\(?([A-Za-z])\s*(?:[:：=)）、]|\.\s)\s*(.+)", re.DOTALL)
SEVERAL = "|;；,，、\n"
_SHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:REF|VALUE|NUM|NULL|SPILL|DIV/0)!)")
_TRUTHS = {"true": "yes", "false": "no"}
_HEADING = r"(?i:(?:answer )?(?:choices|options)|选项)\s*[:：]"
_CLOSE = "[.:：)）、．]"
_FIRST_OPTION = re.compile(
    rf"(?:(?P<heading>{_HEADING})|(?<=[?？:：.。)）_\n])(?<!\bA{_CLOSE}))\s{{0,9}}"
    rf"(?P<open>[(（]?)A(?P<close>{_CLOSE})"
)
_LISTS_OPTIONS = re.compile(rf"\ba{_CLOSE}.{{1,500}}\bb{_CLOSE}", re.I | re.A | re.S)
_UNCLEAR = (
    "the options are in the question's text, and it is not clear where each one ends. "
    "Give them in a column `options`"
)


class CellError(ValueError):
    def __init__(self, column: str, problem: str) -> None:
        super().__init__(problem)
        self.column = column


class TypedGolds(CohortSource):
    """A cohort whose golds are cells. Its keys settle what a cell alone leaves open."""

    answers: Literal["labels", "texts"] | None = None
    """Whether an answer such as `A` is an option's letter or its text, where it could be both."""
    answer_lists: Literal["alternatives"] | None = None
    """Read a list, given as a short answer, as spellings of which any one is right."""

    def asked(
        self, cells: Mapping[str, Any], lettered: Mapping[str, Any], holds: str | None = None
    ) -> dict[str, Any]:
        """A task's `question`, `options`, `answer` and `accept`, from the cells of those names.

        `lettered` has the options with a column each. `holds` is `labels` or `texts` where the
        answer's heading says so. Raises `CellError`.
        """
        with _column("options"):
            options = options_of(cells.get("options"), lettered)
        with _column("question"):
            question, options = _apart(text_of(cells.get("question")), options, cells["answer"])
            letter = re.fullmatch("[A-Ja-j]", text_of(cells["answer"]))
            if letter and not options and _LISTS_OPTIONS.search(re.split("[?？]", question)[-1]):
                raise ValueError(_UNCLEAR)
        holds = self.answers or holds
        accept: list[Any]
        with _column("answer"):
            if options:
                answer, accept = choice(cells["answer"], options, holds), []
            else:
                answer, *accept = spellings(cells["answer"], several=bool(self.answer_lists))
        with _column("accept"):
            for other in _alternatives(cells.get("accept")):
                accept += [choice(other, options, holds)] if options else spellings(other)
        return {"question": question, "options": options, "answer": answer, "accept": accept}


@contextmanager
def _column(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise CellError(name, str(error)) from None


def text_of(cell: Any) -> str:
    """JSON and parquet have types, and a cell of `true` or `2.0` is asked for as text."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return re.sub(r"\.0$|^nan$", "", str(cell))
    return "" if cell is None else unicodedata.normalize("NFC", str(cell)).strip()


def parted(cell: str, separators: str = "|\n") -> list[str]:
    return [item.strip() for item in re.split(f"[{separators}]", cell) if item.strip()]


def unpacked(cell: Any) -> Any:
    """The list or map that JSON, Python or numpy wrote into a cell, with its escapes undone."""
    if not isinstance(cell, str) or cell[:1] + cell[-1:] not in ("[]", "{}"):
        return cell
    if not _QUOTED.search(cell):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell, parse_float=str, strict=False)
    # Python would join the items of numpy's ['a' 'b'] into one.
    written = re.sub(rf"({_QUOTED.pattern})(\s+(?=['\"]))?", _with_comma, cell, flags=re.DOTALL)
    with (
        suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),  # of a backslash that starts no escape
    ):
        if isinstance(value := ast.literal_eval(written), list | dict):
            return value
    if re.search(r"[\[({,]\s*['\"]", cell):
        raise ValueError("a list may hold only texts in quotes, parted by commas. Correct it")
    return cell


def _with_comma(found: re.Match[str]) -> str:
    return found[1] + "," * bool(found[2])


def is_blank(cell: Any) -> bool:
    if isinstance(cell, list):
        return all(map(is_blank, cell))
    return not isinstance(cell, dict | bytes) and text_of(cell) in ("", "[]", "['']", '[""]')


def _one(item: Any) -> str:
    if isinstance(item, list | tuple | dict | bytes):
        raise ValueError(f"{item!r:.80} should be one text. Unnest it")
    return _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text_of(item))


def _bracketed(text: str) -> bool:
    return bool(re.fullmatch(r"\[[^\[\]]*\]", text))


def options_of(cell: Any, lettered: Mapping[str, Any]) -> Options:
    cell = unpacked(cell)
    if not isinstance(cell, list | dict):
        cell = _typed_options(_one(cell))
    if isinstance(cell, list):
        pairs = [_option(item, _letters(index)) for index, item in enumerate(cell)]
        if len(cell := dict(pairs)) < len(pairs):
            raise ValueError("two options have one letter. Give each its own")
    options = {
        _one(x): text for x, item in (*cell.items(), *lettered.items()) if (text := _one(item))
    }
    # PMC-VQA repeats each letter. Where only some options do, as "A. fumigatus", it is no label.
    bare = {x: re.match(rf"\(?{re.escape(x)}\s*[:.)：]\s*(?=\S)", t) for x, t in options.items()}
    if all(bare.values()) and all(map(str.isalpha, options)):
        return {x: options[x][found.end() :] for x, found in bare.items() if found}
    return options


def _option(item: Any, letter: str) -> tuple[str, Any]:
    """A list's item with its label. A map in which no text is found stays one, and is refused."""
    own = item if isinstance(item, dict) else {}
    label = next((own[key] for key in ("letter", "label", "key") if own.get(key)), letter)
    return _one(label), next((own[key] for key in ("content", "text", "value") if key in own), item)


def _typed_options(cell: str) -> Options | list[str]:
    """`T1 | T2`, `A: T1 | B: T2` or `[T1, T2]`. Semicolons part them where nothing else does."""
    items = parted(cell[1:-1] if _bracketed(cell) else cell)
    if len(items) == 1:
        items = parted(items[0], ";；")
    if len(items) == 1 and _bracketed(cell):
        items = parted(items[0], ",，")
    labelled = [found for item in items if (found := _LABELLED.fullmatch(item))]
    options = {found[1].upper(): found[2] for found in labelled}
    species = all(re.match(r"[A-Z]\. [a-z]", item) for item in items)  # C. difficile | E. coli
    if len(options) == len(items) and (not species or _run_from_a(sorted(options))):
        return options
    if "|" in cell and any("\n" in item for item in parted(cell, "|")):
        raise ValueError("a line break among bars may or may not end an option. Use only bars")
    return items


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + ascii_uppercase[index % 26]


def _run_from_a(labels: list[str]) -> bool:
    return labels == list(ascii_uppercase[: len(labels)])


def _apart(question: str, options: Options, answer: Any) -> tuple[str, Options]:
    """The question without the options that it lists, which no control could move or hide there.

    A list may as well describe panels A and B. So the last one counts, and under no heading only
    if the answer is one of its items and the asking does not come after it.
    """
    end = max((found.start() for found in re.finditer(f"[B-Z]{_CLOSE}", question)), default=0)
    starts = _FIRST_OPTION.finditer(question, 0, end)
    first = max(starts, key=lambda found: (bool(found["heading"]), found.start()), default=None)
    if first is None or not (stem := question[: first.start()].rstrip()):
        return question, options
    rest = question[first.start("open") :]
    opening, closing = re.escape(first["open"]), re.escape(first["close"])
    before = r"^[ \t]*" if re.search(rf"\n[ \t]*{opening}B{closing}", rest) else r"(?<![\w(（])"
    _, *parts = re.split(rf"{before}{opening}([A-Z]){closing}", rest, flags=re.M | re.A)
    labels, texts = parts[::2], [text.strip().rstrip(",;，；") for text in parts[1::2]]
    if len(labels) < 2:
        return question, options
    listed = dict(zip(labels, texts, strict=True))
    clear = _run_from_a(labels) and all(texts) and "\n" not in texts[-1]
    if options:
        same = plain(rest) == plain("".join(map("".join, options.items())))
        repeats = same or (first["heading"] and clear and set(listed) == set(options))
        return stem if repeats else question, options
    if not first["heading"]:
        if re.search("[?？]", texts[-1]) and not re.search("[?？]", texts[0]):
            return question, options
        try:
            choice(answer, listed, "labels")
        except ValueError:
            return question, options
    if not clear:
        raise ValueError(_UNCLEAR)
    return stem, listed


def may_be_set(cell: Any) -> bool:
    """A quick look, which spares reading the options of most rows."""
    return isinstance(cell, list) or bool(re.search(rf"[\[{SEVERAL}]", text_of(cell)))


def choice(cell: Any, options: Options, holds: str | None) -> str | list[str]:
    """Several options, or any in bare brackets, are an exact set. A written-out list of one is
    that one, since some files write every answer so."""
    cell = unpacked(cell)
    if isinstance(cell, list):
        labels = [_label(_one(item), options, holds) for item in cell if not is_blank(item)]
        return labels[0] if len(labels) == 1 else labels
    typed = _one(cell)
    items = parted(typed[1:-1] if _bracketed(typed) else typed, SEVERAL)
    if alike(typed, options) or not (_bracketed(typed) or len(items) > 1):
        return _label(typed, options, holds)
    with suppress(ValueError):  # `B: No, observe`
        return _label(typed, options, holds)
    return [_label(item, options, holds) for item in items]


def _label(typed: str, options: Options, holds: str | None) -> str:
    by_label = label_of(typed, options) or label_of(_plain(typed), options)
    by_label = None if holds == "only_texts" else by_label
    by_text = alike(typed, options)
    if by_label and (holds == "labels" or not by_text or by_label in by_text):
        return by_label
    if by_label and holds is None:
        raise ValueError(
            f"the answer {typed} is one option's label and another's text. Say which the answers "
            "are, with cohort.answers=labels or cohort.answers=texts"
        )
    if len(by_text) > 1:
        raise ValueError(f"{typed!r} is the text of the options {some(by_text)}. Keep one")
    if by_text:
        return by_text[0]
    both = re.fullmatch(r"[(（]?(\w{1,2})[.:：)）、]\s*(.*)", typed, re.DOTALL)
    if both and (label := label_of(both[1], options)):  # `(B)`, or `B. MRI`
        if not both[2]:
            return _label(label, options, holds)
        if label in alike(both[2], options):
            return label
    raise ValueError(f"{typed!r} is no option. Use one of {some(options, 26)}, or its text")


def alike(typed: str, options: Options) -> list[str]:
    """The options with this text, by the strictest comparison that finds any."""
    for form in (str, fold, lambda text: fold(_plain(text))):
        if found := [label for label, text in options.items() if form(text) == form(typed)]:
            return found
    return []


def _plain(text: str) -> str:
    """pandas and spreadsheets write `2.0` for 2, and `True` for yes."""
    return _TRUTHS.get(text.lower()) or re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def spellings(cell: Any, *, several: bool = False) -> list[str]:
    """The spellings of an answer without options."""
    cell = unpacked(cell)
    if isinstance(cell, str) and re.fullmatch(r"\[(-?[\d.]+|true|false)?\]", cell, re.IGNORECASE):
        cell = [cell[1:-1]]
    typed = [text for item in (cell if isinstance(cell, list) else [cell]) if (text := _one(item))]
    if not typed:
        raise ValueError("it is empty. Fill it in")
    if any(map(_SHEET_ERROR.fullmatch, typed)):
        raise ValueError(f"{some(typed)} is a spreadsheet's error. Correct the formula")
    if not several and len({fold(_plain(text)) for text in typed}) > 1:
        raise ValueError(
            f"the list {some(map(repr, typed), 3)} could mean all of these or any one. If all, "
            "write them as one text; if any one, add cohort.answer_lists=alternatives"
        )
    lines = (" ".join(text.split()) for text in typed)  # an answer is given on one line
    return list(dict.fromkeys(each for text in lines for each in (_plain(text), text)))


def _alternatives(cell: Any) -> list[Any]:
    cell = unpacked(cell)
    items = cell if isinstance(cell, list) else parted(_one(cell))
    return [item for item in items if not is_blank(item)]
