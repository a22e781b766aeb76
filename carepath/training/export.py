"""A run as supervised training data, in the shape that TRL's SFTTrainer reads."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TextIO

from pydantic import Field

from carepath._util.settings import Settings, UserPath
from carepath._util.wording import suggest
from carepath._util.written import Kind, OutFolder
from carepath.engine.overlap import RECORD, patient_of, renderer_for
from carepath.engine.reuse import open_source
from carepath.errors import InputError
from carepath.scoring.results import EpisodeResult, Results
from carepath.training.chat import Block, ChatMessage, inert
from carepath.training.conversations import Conversation, Reader, Replies
from imaging.metadata import without_metadata

TRAIN, TEXT, IMAGES = "train.jsonl", "text.jsonl", "images"
_WRITTEN = (IMAGES, RECORD, TEXT, TRAIN)
"""The data set comes last, so that it is never there without its pictures and its record."""

_START = 2**20  # characters, which is well within what `datasets` reads first
_PICTURE = re.compile(r"([0-9a-f]{64})\.\w+")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Exported:
    arm: str
    private: bool
    conversations: int = 0
    replies: int = 0
    repeats: int = 0
    """Replies that stand in a second row too, as its history."""
    patients: int = 0
    pictures: int = 0
    unused_tasks: int = 0
    """Of the patients that were chosen."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Patients, by reason."""
    incomplete: bool = False


class SftExport(Settings):
    format: Literal["sft"]
    out: UserPath
    replies: Replies = "gold"
    arm: str | None = None
    trial: int = Field(default=0, ge=0)

    def write(self, run: Path, cohort: Sequence[str] = ()) -> Exported:
        with open_source(run) as store:
            results = Results(store)
            done = Exported(self._arm(results), store.private)
            with _staged(self.out, private=done.private) as folder:
                reader = Reader(results, done.arm, self.trial, self.replies, cohort)
                self._fill(folder, results, reader, done)
                if not done.conversations:
                    why = "; ".join(f"{n:,} with {reason}" for reason, n in done.left_out.items())
                    raise InputError(
                        f"Nothing to export: of the patients in the arm {done.arm}, {why}. "
                        "Choose another arm=, trial= or replies=."
                    )
                if done.pictures:
                    (folder / TEXT).unlink()
                    _pictures_early(folder / TRAIN)
        return done

    def _arm(self, results: Results) -> str:
        if self.arm is not None and self.arm not in results.arms:
            raise InputError(f"The run has no arm {self.arm!r}. {suggest(self.arm, results.arms)}")
        if self.trial >= results.trials:
            raise InputError(f"trial={self.trial}: the run's last is trial={results.trials - 1}.")
        return self.arm or results.arms[0]

    def _fill(self, folder: Path, results: Results, reader: Reader, done: Exported) -> None:
        renderer = renderer_for(private=done.private)
        kept: dict[str, str] = {}
        (folder / IMAGES).mkdir()
        with (
            _lines(folder / TRAIN) as train,
            _lines(folder / TEXT) as text,
            _lines(folder / RECORD) as record,
        ):
            for result in self._chosen(results, done):
                found, name = reader.conversations(result), result.episode.id
                if not found.all:
                    done.left_out["no reply to learn from"] += 1
                    continue
                for conversation in found.all:
                    messages, pictures = _chat(conversation)
                    for picture in (picture for picture in pictures if picture not in kept):
                        kept[picture] = _keep(picture, found.read, folder, private=done.private)
                    done.pictures = len(kept)
                    paths = [kept[picture] for picture in pictures]
                    _write(train, {"episode": name, "messages": messages, "images": paths})
                    if not done.pictures:
                        _write(text, {"episode": name, "messages": [*map(_plain, messages)]})
                _write(record, patient_of(result.episode, renderer).model_dump())
                done.patients += 1
                done.conversations += len(found.all)
                done.replies += found.replies
                written = sum(m["role"] == "assistant" for each in found.all for m in each)
                done.repeats += max(0, written - found.replies)
                done.unused_tasks += len(result.episode.tasks) - found.replies

    def _chosen(self, results: Results, done: Exported) -> Iterator[EpisodeResult]:
        for result in results.episodes():
            if (tasks := result.tasks.get((done.arm, self.trial))) is None:
                done.left_out["nothing that the arm applies to"] += 1
                continue
            done.incomplete |= self.replies != "gold" and any(t.status == "failed" for t in tasks)
            deciding = [each for each in tasks if each.task.role != "none"]
            success = result.episode.has_strict and all(each.correct for each in deciding)
            if success or self.replies != "strict":
                yield result
            else:
                done.incomplete |= any(each.missing for each in deciding)
                done.left_out["no strict success"] += 1


@contextmanager
def _staged(out: Path, *, private: bool) -> Iterator[Path]:
    """A folder whose files go to `out` once they are whole. Nothing there is overwritten."""
    for name in _WRITTEN:
        if (out / name).exists() or (out / name).is_symlink():
            raise InputError(f"{out} already holds {name}. Move it, or choose another out= folder.")
    OutFolder(out, Kind("training export", "out= folder")).check_neighbours()
    fresh = not out.exists()
    try:
        out.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".export-", dir=out) as staging:
            yield Path(staging)
            for path in Path(staging).rglob("*") if private else ():
                path.chmod(path.stat().st_mode & 0o700)
            for name in _WRITTEN:
                if Path(staging, name).exists():
                    Path(staging, name).rename(out / name)
    except OSError as error:
        raise InputError(
            f"{out} cannot be written: {error.strerror}. Choose another out=."
        ) from error
    finally:
        with suppress(OSError):
            if fresh:
                out.rmdir()  # if it is still empty


def _pictures_early(path: Path) -> None:
    """`datasets` types a column by the file's start, and empty lists there would admit no path."""
    with path.open(encoding="utf-8", newline="\n") as rows:
        start = 0
        while not json.loads(first := rows.readline())["images"]:
            start += len(first)
        if start < _START:
            return
        rows.seek(0)
        with _lines(moved := path.with_suffix(".part")) as file:
            file.write(first)
            file.writelines(row for row in rows if row != first)
    moved.replace(path)


def _lines(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", newline="\n")


def _write(file: TextIO, row: object) -> None:
    """Arrow, which reads data sets, refuses half a surrogate pair even as an escape."""
    file.write(_SURROGATE.sub("\ufffd", json.dumps(row, ensure_ascii=False)) + "\n")


def _chat(conversation: Conversation) -> tuple[list[ChatMessage], list[str]]:
    """With the names of its pictures."""
    messages: list[ChatMessage] = []
    pictures = []
    for message in conversation:
        content: list[Block] = []
        for part in message["parts"]:
            if isinstance(part, str):
                content.append({"type": "text", "text": inert(part)})
            elif "image" in part:
                content.append({"type": "image"})
                pictures.append(part["image"])
            else:
                raise InputError(
                    f"This arm sent scans with send_as={next(iter(part))}, and SFTTrainer reads "
                    "only pictures. Export a run with send_as=pictures. For gold answers, "
                    "`carepath run from=RUN model=oracle send_as=pictures` makes one at no cost."
                )
        messages.append({"role": message["role"], "content": content})
    return messages, pictures


def _plain(message: ChatMessage) -> dict[str, str]:
    return {"role": message["role"], "content": "\n".join(b["text"] for b in message["content"])}


def _keep(name: str, read: Callable[[str], bytes], folder: Path, *, private: bool) -> str:
    """Its path in the export. A name is the hash of the bytes, so no other can pass for it."""
    data = None
    if named := _PICTURE.fullmatch(name):
        with suppress(OSError):
            data = read(name)
    if not named or data is None or hashlib.sha256(data).hexdigest() != named[1]:
        raise InputError(
            f"The run's picture {IMAGES}/{name} is missing or damaged. Restore it from a copy."
        )
    if private:  # a run of an earlier release kept its pictures' metadata
        data = without_metadata(data, Path(IMAGES, name))
    path = f"{IMAGES}/{hashlib.sha256(data).hexdigest()}{Path(name).suffix}"
    (folder / path).write_bytes(data)
    return path
