"""`cohort.shuffle_options`: the letters keep their order, and the options' texts change places.

Whatever names a letter in a key of the format moves with its option. A letter in free text cannot
be rewritten safely, so a question that may be referred to that way stays as it is.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from string import ascii_uppercase
from typing import Any

from carepath._util.hashing import digest
from carepath._util.wording import count
from carepath.cohort.episode import Answerable, Episode, Task
from carepath.cohort.gold import label_of
from carepath.cohort.source import Findings
from carepath.errors import InputError

OPTION_ORDER = "option_order"
"""In a shuffled task's `meta`, and in its recorded replies: the written letters, as now listed."""

Moves = Mapping[str, str]
"""Each option's new letter, by its old one."""

# Right wherever it stands, as long as the same options lie above it.
_CLOSING = re.compile(
    r"(?:(?:all|none|any|both|neither|either)(?: (?:one )?of)?(?: the)?"
    r"(?: above| below| these| those| them| listed| preceding| foregoing)?"
    r"(?: options| answers| choices)?(?: (?:is|are) (?:correct|true|right))?|others?"
    r"|(?:以上|上述|两者|二者)(?:各项|选项|答案|说法)?[都均全皆].{0,3}|其[他它])[.。]?",
    re.IGNORECASE,
)
_BY_PLACE = re.compile(
    r"\b(?:(?:the|as) (?:above|below)|former|latter|preceding|foregoing"
    r"|(?:first|last) (?:two|three)|options?|choices?|answers?)\b|^above\W+(?:plus|and|with)"
    r"|\b[a-h](?: and | or | ?[&+,和与及或、] ?)[a-h]\b"
    r"|(?<![\d岁期级])以上|上述|同上|[前后][者两二三]|选项",
    re.IGNORECASE | re.ASCII,
)
_NO_LABEL = re.compile(
    r"^A (?!(?:and|or|nor|only|alone|plus|with|without|then|followed|but|is|to|in)\b)(?=\w)"
    r"|B[- ]?(?:cell|symptom|细胞|超)|C-reactive|D-dimer"
)
_NAMES_A_LETTER = re.compile(
    r"\b(?i:options?|choices?|answers?|letters?|choos\w+|chose|picks?|selects?)"
    r"(?: is| was)?:? \(?[A-Z]\b"
    r"|选[项择]? ?[A-Z]\b|\b[A-Z] ?选?项|(?<!\S)\(?A[).:] .{0,500}(?<!\S)\(?B[).:] ",
    re.ASCII | re.DOTALL,
)


def shuffle_options(episodes: Iterable[Episode], findings: Findings) -> Iterator[Episode]:
    """The same episodes, with a note of how many of their tasks were shuffled."""
    if "benchmark" in findings.details:
        raise InputError(
            "cohort.shuffle_options: this benchmark's scorer needs its own letters. Remove the key."
        )
    done = with_options = 0
    for episode in map(_shuffled, episodes):
        done += sum(OPTION_ORDER in task.meta for task in episode.tasks)
        with_options += sum(any(part.options for _, part in _parts(t)) for t in episode.tasks)
        yield episode
    others = " In the others, a prompt, a label or a text depends on the order."
    findings.notes.append(
        f"Options were shuffled in {done:,} of {count(with_options, 'task')} with options."
        + others * (done < with_options)
    )
    findings.warnings += findings.notes[-1:] * (done < with_options)


def _shuffled(episode: Episode) -> Episode:
    data = episode.as_data()
    # Twins must differ in their scans alone.
    patient = episode.cluster if episode.meta.get("twin_tasks") else episode.id
    moves: dict[tuple[str, str | None], Moves] = {}
    for index, (task, written) in enumerate(zip(episode.tasks, data["tasks"], strict=True)):
        parts = [(name, part) for name, part in _parts(task) if part.options]
        orders = []
        for name, part in parts if _is_free(task, episode.tasks[index:], episode) else ():
            if order := _order(part.options, patient, task.id, name):
                move = moves[task.id, name] = dict(zip(order, part.options, strict=True))
                _move(written["fields"][name] if name else written, part, move)
                orders.append(f"{name}:" * bool(name) + "".join(order))
        if orders:
            written["meta"] = written.get("meta", {}) | {OPTION_ORDER: " ".join(orders)}
        _move_references(written, task, moves)
    for entry in data.get("timeline", ()):
        if by := entry.get("ordered_by"):
            by["option"] = _moved(by["option"], moves.get((by["task"], by.get("field")), {}))
    return Episode.model_validate(data)


def _parts(task: Task) -> Iterator[tuple[str | None, Answerable]]:
    yield None, task
    yield from task.fields.items()


def _is_free(task: Task, from_here: Sequence[Task], episode: Episode) -> bool:
    """Whether every mention of the task's letters is one that can be moved."""
    texts = [entry.text for entry in episode.timeline if entry.ordered_by]
    for each in from_here:
        texts += [each.question, each.prompt, *(criterion.text for criterion in each.rubric)]
        of_all_fields = (f for f in each.fills.values() if f.task == task.id and not f.field)
        if task.fields and any(fill.map or fill.omit for fill in of_all_fields):
            return False
    plain = (unicodedata.normalize("NFKC", text) for text in texts if text)
    return task.prompt is None and not any(map(_NAMES_A_LETTER.search, plain))


def _order(options: Mapping[str, str], *seed: str | None) -> list[str] | None:
    """The old labels in their new order. None if the order or the labels carry meaning."""
    letters = "".join(options).upper()
    if len(letters) != len(options) or not ascii_uppercase.startswith(letters):
        return None
    named = re.compile(rf"\b[{letters}]\b|\b[{letters}]{{2,}}(?=[都均全皆]|$)", re.ASCII)
    runs: list[list[str]] = [[]]
    for label, typed in options.items():
        text = unicodedata.normalize("NFKC", typed).strip()
        if _CLOSING.fullmatch(text):
            runs += [[label], []]
        elif not text or _BY_PLACE.search(text) or named.search(_NO_LABEL.sub("", text)):
            return None
        else:
            runs[-1].append(label)
    if max(map(len, runs)) < 2:
        return None
    return [x for run in runs for x in sorted(run, key=lambda x: digest("options", *seed, x))]


def _moved(labels: Any, move: Moves) -> Any:
    if isinstance(labels, list):
        return [_moved(label, move) for label in labels]
    return move.get(label_of(labels, move) or "", labels)


def _exactly(label: str, move: Moves) -> str:
    """`fills` and `fits` know a label only as it is spelt."""
    return move.get(label, label)


def _move(written: dict[str, Any], part: Answerable, move: Moves) -> None:
    written["options"] = {new: part.options[old] for old, new in move.items()}
    for key in (key for key in ("answer", "accept") if written.get(key)):
        written[key] = _moved(written[key], move)


def _move_references(
    written: dict[str, Any],
    task: Task,
    moves: Mapping[tuple[str, str | None], Moves],
) -> None:
    for name, fill in task.fills.items():
        move = moves.get((fill.task, fill.field), {})
        written["fills"][name] |= {
            "map": {_exactly(label, move): text for label, text in fill.map.items()},
            "omit": [_exactly(label, move) for label in fill.omit],
        }
    if task.fits:
        given = [moves.get((name, None), {}) for name in task.fits.given]
        own = moves.get((task.id, None), {})

        def moved_key(key: str) -> str:
            return ",".join(map(_exactly, key.split(","), chain(given, repeat({}))))

        written["fits"]["answers"] = {
            moved_key(key): [_exactly(x, own) for x in labels]
            for key, labels in task.fits.answers.items()
        }
