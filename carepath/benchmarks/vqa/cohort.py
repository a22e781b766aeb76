"""`cohort=vqa`: each row of a flat file is an episode with one question."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, field_validator

from carepath._util.settings import UserPath
from carepath._util.wording import count, some, suggest
from carepath.answers import fold
from carepath.answers.matching import polarity
from carepath.benchmarks.vqa.columns import ALIASES, HEADINGS, HOLDS, Columns, id_of
from carepath.benchmarks.vqa.pictures import Pictures, may_be_index
from carepath.benchmarks.vqa.rows import SUFFIXES, Row, rows_of
from carepath.cohort.episode import as_list
from carepath.cohort.source import Draft, Findings
from carepath.cohort.tables.golds import CellError, TypedGolds, is_blank, may_be_set, text_of
from carepath.cohort.tables.sheets import plain
from carepath.errors import InputError

_MOST_FAULTS = 20
_SPLIT = re.compile(r"(?<![a-z])(dev|val|test)(?:ing|id|idation|elopment)?(?:set|mini)?(?![a-z])")
_ARTICLE = re.compile(r"PMC\d+(?=_)")


class Vqa(TypedGolds):
    """Questions about pictures, each of which is an episode with one task."""

    path: UserPath
    """A file of questions, or a folder of such files."""
    columns: dict[str, str] = {}
    """Reads your heading as one of CarePath's columns, as in `cohort.columns.image=Figure`."""
    where: dict[str, Annotated[list[str], BeforeValidator(as_list)]] = {}
    """`cohort.where.HEADING=VALUE` keeps only those rows. A list keeps any of its values."""
    source: Literal["synthetic", "public", "clinical"] = "clinical"
    """Whose patients the pictures show, which decides where they may be sent."""

    @field_validator("columns")
    @classmethod
    def _known(cls, columns: dict[str, str]) -> dict[str, str]:
        for name in columns.keys() - HEADINGS.keys() - ALIASES.keys():
            raise ValueError(f"there is no column `{name}`. {suggest(name, HEADINGS)}")
        return columns

    def read(self, findings: Findings) -> Iterator[Draft]:
        questions, files = _Questions(self, findings), self._files()
        findings.details["guesses"] = {"yes_no": ["yes", "no"]}
        findings.notes.append(
            "Each question counts as a patient. Intervals are clustered by patient or picture."
        )
        for file in files:
            for draft in questions.of(file, prefix=f"{file.stem}-" * (len(files) > 1)):
                yield draft
                if len(findings.faults) >= _MOST_FAULTS:
                    findings.faults.append(f"{draft.origin}: reading stopped here.")
                    return
        if not questions.ids and not findings.faults:
            fix = "No row has the cells that cohort.where names." if self.where else "Add one."
            fix = "No row has an answer." if questions.unanswered else fix
            raise InputError(f"{self.path} holds no question. {fix}")
        if repeated := [name for name, times in questions.ids.items() if times > 1]:
            findings.warnings.append(f"These ids repeat, and get #2 and so on: {some(repeated)}.")

    def survey(self) -> Iterator[Any]:
        """Without pictures, which would all have to be unpacked."""
        questions = _Questions(self, Findings())
        for file in self._files():
            for row in rows_of(file, questions.columns.is_read, Findings()):
                if may_be_set(questions.columns.cell(row, "answer")) and questions.is_wanted(row):
                    with suppress(CellError):
                        yield {"tasks": [questions.task(row)]}

    def _files(self) -> list[Path]:
        if self.path.is_file():
            return [self.path]
        if not self.path.is_dir():
            raise InputError(f"cohort.path: {self.path} does not exist. Check the path.")
        files = [
            file
            for file in sorted(self.path.iterdir())
            if file.name.lower().endswith(SUFFIXES) and not file.name.startswith((".", "~$"))
        ]
        if not files:
            raise InputError(f"{self.path} has no {some(SUFFIXES)} file. Name the questions' file.")
        splits = {_split_of(file) for file in files}
        if len(splits if "train" in splits else splits - {None}) > 1:
            raise InputError(
                f"{self.path} holds several splits: {some(file.name for file in files)}. "
                "Name one file in cohort.path."
            )
        return files


def _split_of(file: Path) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", file.stem).lower()
    return "train" if "train" in words else " ".join(_SPLIT.findall(words)) or None


class _Questions:
    def __init__(self, cohort: Vqa, findings: Findings) -> None:
        self._cohort, self._findings = cohort, findings
        self.columns = Columns(cohort.columns, cohort.where)
        self._where = {plain(h): set(map(fold, values)) for h, values in cohort.where.items()}
        self.ids: Counter[str] = Counter()
        self.unanswered = 0
        self._without_pictures = 0
        self._split: str | None = None

    def of(self, file: Path, prefix: str) -> Iterator[Draft]:
        """A row that borrows the picture of a later row waits until the end."""
        columns, pictures = self.columns, Pictures(file, self._cohort.image_root)
        by_index: dict[str, list[str]] = {}
        waiting: list[tuple[Row, str]] = []
        for number, row in enumerate(rows_of(file, columns.is_read, self._findings), 1):
            if number == 1:
                columns.check(row)
            name = id_of(columns.cell(row, "id")) or f"{prefix}{number}"
            cell, index = columns.cell(row, "image"), id_of(row.cells.get("index"))
            if index and cell and may_be_index(cell):
                if cell not in by_index:
                    waiting.append((row, name))
                    continue
                paths = by_index[cell]
            elif not (index or self.is_wanted(row)):
                continue
            else:
                try:
                    paths = pictures.paths(cell)
                except (ValueError, OSError) as error:
                    self._refuse(row, "image", f"{error}. Correct it")
                    continue
            if index:
                by_index[index] = paths
            yield from self._draft(row, name, paths, pictures)
        for row, name in waiting:
            if (index := columns.text(row, "image")) in by_index:
                yield from self._draft(row, name, by_index[index], pictures)
            else:
                self._refuse(row, "image", f"no row with a picture has the index {index}. Add it")

    def is_wanted(self, row: Row) -> bool:
        return all(fold(text_of(row.cells.get(h))) in kept for h, kept in self._where.items())

    def _refuse(self, row: Row, column: str, problem: str) -> None:
        if len(self._findings.faults) < _MOST_FAULTS:
            self._findings.faults.append(self.columns.fault(row, column, problem))

    def _draft(self, row: Row, name: str, paths: list[str], pictures: Pictures) -> Iterator[Draft]:
        if not self.is_wanted(row):
            return
        self._check_split(row)
        if is_blank(self.columns.cell(row, "answer")):
            self._leave_out(row)
            return
        labelled = [(path, "") for path in paths]
        try:
            task = self.task(row)
            for number, cell in self.columns.numbered_pictures(row):
                labelled += [(path, f"image {number}") for path in pictures.paths(cell)]
        except CellError as error:
            self._refuse(row, error.column, str(error))
            return
        except (ValueError, OSError) as error:
            self._refuse(row, "image", f"{error}. Correct it")
            return
        paths = [path for path, _ in labelled]
        self.ids[name] += 1
        name += f"#{self.ids[name]}" * (self.ids[name] > 1)
        timeline = [
            {"id": f"picture-{number}", "kind": "imaging", "path": path}
            | ({"label": label} if label else {})
            for number, (path, label) in enumerate(labelled, 1)
        ]
        if context := self.columns.text(row, "context"):
            timeline.append({"id": "context", "kind": "note", "text": context})
        if not paths:
            self._without_pictures += 1
            self._note(self._without_pictures, " came without a picture, and got none.")
        data = {
            "id": name,
            "source": self._cohort.source,
            "cluster": self.columns.text(row, "cluster") or _cluster(paths, pictures) or name,
            "strata": self.columns.strata(row),
            "timeline": [entry | {"at": 0, "when": ""} for entry in timeline],
            "tasks": [task],
        }
        yield Draft(data, row.origin, pictures.root, (pictures.cache,))

    def _check_split(self, row: Row) -> None:
        split = fold(self.columns.text(row, "split"))
        self._split = self._split or split
        heading = self.columns.heading(row, "split")
        if split and split != self._split and heading not in self._where:
            raise InputError(
                f"{row.origin}: the splits {self._split} and {split} would be scored as one. "
                f"Choose with cohort.where.{heading}={split}, or list both there."
            )

    def _leave_out(self, row: Row) -> None:
        """A published file may lack a gold, and nobody should have to invent one."""
        self.unanswered += 1
        self._note(self.unanswered, " had no answer, and had to be left out.")
        if self.unanswered <= _MOST_FAULTS:
            name = id_of(self.columns.cell(row, "id"))
            self._findings.warnings.append(
                f"{row.origin}: the question{name and f' {name}'} has no answer, and is left out."
            )

    def _note(self, questions: int, ending: str) -> None:
        """Kept up to date row by row, since `limit` may end the reading at any."""
        notes = self._findings.notes
        notes[:] = [note for note in notes if not note.endswith(ending)]
        notes.append(count(questions, "question") + ending)

    def task(self, row: Row) -> dict[str, Any]:
        columns = self.columns
        cells = {x: columns.cell(row, x) for x in ("question", "options", "answer", "accept")}
        holds = HOLDS.get(columns.heading(row, "answer") or "")
        asked = self._cohort.asked(cells, columns.options(row), holds)
        if not asked["question"]:
            raise CellError("question", "it is empty. Fill it in")
        kind = "choice"
        if not asked["options"]:
            columns.check_no_options(row, asked["answer"])
            kind = "open" if polarity(asked["answer"], asked["question"]) is None else "yes_no"
        return {"id": "q", "phase": kind, "group": kind, "role": "none", "cutoff": 0} | asked


def _cluster(paths: list[str], pictures: Pictures) -> str | None:
    """The first picture, or the article that it is a figure of."""
    if not paths:
        return None
    article = _ARTICLE.match(Path(paths[0]).name)
    return article[0] if article else paths[0].removeprefix(f"{pictures.cache}/")
