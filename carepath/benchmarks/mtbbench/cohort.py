"""`cohort=mtbbench`: MTBBench's question file, in which each case is a list of steps."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from carepath._util.files import parse_json, read_text
from carepath._util.settings import UserPath
from carepath._util.wording import count, some
from carepath.answers import Form, fold, instruction
from carepath.benchmarks.mtbbench import readers
from carepath.cohort.paths import lies_within
from carepath.cohort.source import CohortSource, Draft, Findings
from carepath.errors import InputError

_LETTERS = "ABCDEF"
_GOLD = re.compile(r"[\s*(]*+([A-Za-z])(?:[).:\]*]|\s|$)")
_OPTION = re.compile(r"(?<![A-Z0-9(])([A-Z])\) *+")
_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp")
# The paper's three tasks, which are the three steps of each HANCOCK case.
_HANCOCK = ("pathology", "hematology", "outcome")
_FORMAT = "A case is a list of {context}, {file_paths} and {question, answer}."


class MtbBench(CohortSource):
    """Case files are looked for from `image_root`, else from the question file's folder."""

    path: UserPath
    """The benchmark's question file."""
    missing: Literal["error", "skip"] = "error"
    """Whether missing case files stop the run, or are left out with a note in the report."""

    def read(self, findings: Findings) -> Iterator[Draft]:
        cases = parse_json(read_text(self.path), str(self.path), literal=True)
        if not isinstance(cases, dict) or not all(map(_is_case, cases.values())):
            bad = [n for n in cases if not _is_case(cases[n])] if isinstance(cases, dict) else []
            place = f", case {some(bad, 3)}" if bad else ""
            raise InputError(f"{self.path}{place}: this is not MTBBench's layout. {_FORMAT}")
        chosen = [name for name in cases if self.ids is None or name in self.ids]
        names = dict.fromkeys(f for n in chosen for step in cases[n] for f in _file_names(step))
        root = self._root(list(names))
        files = {name: self._locate(name, root) for name in names}
        self._account_for([name for name, path in files.items() if path is None], root, findings)
        findings.details |= {"benchmark": "mtbbench", "primary": "macro_pct"}
        findings.details["deviations"] = [
            "Each case file is shown when it is listed; MTBBench's agent has to ask for it."
        ]
        for name, steps in cases.items():
            case = _Case(f"{self.path}, case {name}", files, findings)
            if name in chosen:
                for step in steps:
                    case.add(step)
            yield Draft(case.episode(name), case.origin, root)

    def _root(self, names: list[str]) -> Path:
        """Upstream keeps the file in `data/` and writes paths from the folder above it."""
        if self.image_root:
            return self.image_root
        folder = self.path.parent
        from_above = names and all(PurePosixPath(name).parts[0] == folder.name for name in names)
        return folder.parent if from_above and not (folder / folder.name).is_dir() else folder

    def _locate(self, name: str, root: Path) -> Path | None:
        try:
            if not lies_within(root / name, [root]):
                raise InputError(
                    f"{self.path}: {name} leaves {root}. Move it in, or set cohort.image_root."
                )
            path = (root / name).resolve()
            if not path.is_relative_to(root.resolve()):  # a cached blob, whose name says nothing
                path = (root / name).absolute()
            return path if path.is_file() else None
        except (OSError, ValueError) as error:
            raise InputError(f"{self.path}: {name!r} cannot be opened. Correct it.") from error

    def _account_for(self, absent: list[str], root: Path, findings: Findings) -> None:
        if not absent:
            return
        pictures = sum(name.lower().endswith(_PICTURES) for name in absent)
        what = f"{count(len(absent), 'case file')} ({count(pictures, 'picture')})"
        if self.missing == "skip":
            findings.details["skipped_files"] = absent
            findings.notes.append(
                f"cohort.missing=skip left out {what} that the question file lists. "
                "Questions that rest on them were still asked and scored."
            )
            return
        raise InputError(
            "\n  ".join([f"{self.path} lists files that {root} lacks:", *_by_folder(absent)])
            + f"\nMissing: {what}. Set cohort.image_root to the folder that these paths start "
            "from, or set cohort.missing=skip to run without them."
        )


class _Case:
    """Time is the number of the step, since the file has no dates."""

    def __init__(self, origin: str, files: Mapping[str, Path | None], findings: Findings) -> None:
        self.origin = origin
        self._files = files
        self._findings = findings
        self._timeline: dict[str, dict[str, Any]] = {}
        self._tasks: list[dict[str, Any]] = []
        self._step = 1
        self._is_hancock = False

    def add(self, step: Mapping[str, Any]) -> None:
        asked_already = self._tasks and self._tasks[-1]["cutoff"] == self._step
        if asked_already and (step.get("context") or step.get("file_paths")):
            self._step += 1
        if context := step.get("context"):
            self._enter(f"context-{len(self._timeline)}", kind="note", text=context)
        for name in _file_names(step):
            self._is_hancock |= "hancock" in name.lower()
            if (path := self._files[name]) and name not in self._timeline:
                self._enter(name, **_evidence(path, PurePosixPath(name)))
        if "question" in step:
            self._tasks.append(self._task(step))

    def episode(self, name: str) -> dict[str, Any]:
        named = self._is_hancock and self._step <= len(_HANCOCK)
        for task in self._tasks:
            task["phase"] = _HANCOCK[task["cutoff"] - 1] if named else f"step_{task['cutoff']}"
        timeline = list(self._timeline.values())
        return {"id": name, "source": "public", "timeline": timeline, "tasks": self._tasks}

    def _enter(self, name: str, **keys: Any) -> None:
        self._timeline[name] = {"id": name, "at": self._step, "when": "", **keys}

    def _task(self, step: Mapping[str, Any]) -> dict[str, Any]:
        name, question = f"q{len(self._tasks)}", str(step["question"] or "")
        answer = str(step.get("answer") or "")
        gold = _GOLD.match(answer)
        if gold is None or not question.strip():
            raise InputError(
                f"{self.origin}, {name}: give a `question`, and an `answer` that starts with its "
                'letter, like "B) No".'
            )
        letter, options = gold[1].upper(), _options_in(question)
        if problem := _problem(options, letter, answer):
            self._findings.warnings.append(f"{self.origin}, {name}: {problem}; scored by letter.")
            options = dict.fromkeys(sorted({*_LETTERS, *options, letter}), "") | options
        asking = instruction(Form("choice", options, reader=readers.NAME))
        return {
            "id": name,
            "role": "none",
            "cutoff": self._step,
            "question": question,
            "prompt": f"Question: {question.rstrip()}\n{asking}",
            "options": options,
            "answer": letter,
            "reader": readers.NAME,
        }


def _options_in(question: str) -> dict[str, str]:
    """Options follow the question in alphabetical order, not always on lines of their own."""
    marks: list[re.Match[str]] = []
    for mark in _OPTION.finditer(question):
        if mark[1] == chr(ord("A") + len(marks)):
            marks.append(mark)
    ends = [*(mark.start() for mark in marks[1:]), len(question)]
    return {
        mark[1]: question[mark.end() : end].partition("\n")[0].strip()
        for mark, end in zip(marks, ends, strict=False)
    }


def _problem(options: Mapping[str, str], gold: str, answer: str) -> str | None:
    """A cut shows where `answer` quotes an option that the question lacks, or more of the last."""
    if not options:
        return "its options are missing"
    last = max(options)
    quoted = _options_in(answer) or {gold: answer[2:].partition("\n")[0]}
    shown, whole = fold(options[last]), fold(quoted.get(last, "").strip(" *"))
    cut_short = whole != shown and whole.startswith(shown)
    if cut_short or {gold, "B", *quoted} - set(options) or not all(options.values()):
        return "its options are cut off"
    return None


def _evidence(path: Path, name: PurePosixPath) -> dict[str, Any]:
    """A file's name is all that tells its stain or content, so that becomes its label."""
    label = name.stem.replace("_", " ")
    if name.suffix.lower() in _PICTURES:
        return {"kind": "pathology", "label": label, "text": "Slide image.", "path": str(path)}
    kinds = {"blood": "lab", "patholog": "pathology", "surgery": "treatment"}
    kind = next((kind for word, kind in kinds.items() if word in label.lower()), "note")
    return {"kind": kind, "label": label, "text": read_text(path).strip()}


def _is_case(steps: object) -> bool:
    return isinstance(steps, list) and all(
        isinstance(step, dict)
        and step.keys() & {"context", "file_paths", "question"}
        and isinstance(paths := step.get("file_paths") or [], list)
        and all(isinstance(name, str) and name.strip("./ ") for name in paths)
        for step in steps
    )


def _file_names(step: Mapping[str, Any]) -> list[str]:
    return [name.replace("\\", "/") for name in step.get("file_paths") or ()]


def _by_folder(names: list[str]) -> list[str]:
    folders: dict[str, list[str]] = {}
    for name in names:
        folder, _, file = name.rpartition("/")
        folders.setdefault(folder, []).append(file)
    return [f"{folder or '.'}/: {', '.join(files)}" for folder, files in folders.items()]
