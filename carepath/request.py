"""What is sent to a model and what comes back, the same for every back end."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from carepath._util.hashing import digest
from carepath.answers import Form, Policy, Value, declining, extract
from imaging import Picture


class MediaFile(Protocol):
    """A picture or a volume: a file that is named by its content."""

    kind: ClassVar[str]
    """What `Model.accepts` lists, and the key under which the store names the file."""

    @property
    def path(self) -> Path: ...

    @property
    def sha256(self) -> str: ...

    @property
    def media_type(self) -> str: ...

    def read(self) -> bytes:
        """Use this and not the file, which lies in a cache that may be deleted at any time."""
        ...

    def as_pictures(self) -> Sequence[Picture]:
        """What it shows, for whatever takes pictures alone."""
        ...


@dataclass(frozen=True)
class Video:
    """A clip of one sequence. It has no file of its own, so no codec touches a pixel."""

    kind: ClassVar[str] = "video"
    fps: ClassVar[int] = 1
    """So that a frame's time in seconds is its index."""

    frames: tuple[Picture, ...]
    """All of one size."""

    @property
    def sha256(self) -> str:
        return digest([frame.sha256 for frame in self.frames])

    def as_pictures(self) -> Sequence[Picture]:
        return self.frames

    @property
    def origin(self) -> int | None:
        """That of its frames, if they agree."""
        origins: set[int | None] = {getattr(frame, "origin", None) for frame in self.frames}
        return origins.pop() if len(origins) == 1 else None


Media = MediaFile | Video
Part = str | Media
Finish = Literal["stop", "length", "refused"]
Status = Literal["ok", "unparsed", "refused", "truncated", "failed", "overflow", "abstained"]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may not parse."""
    state: str | None = None
    """What the service wants back with the call: signed thinking, a thought signature."""

    def parsed(self) -> dict[str, Any]:
        """The arguments, or none if they are not a JSON object."""
        try:
            arguments = json.loads(self.arguments)
        except (ValueError, RecursionError):
            return {}
        return arguments if isinstance(arguments, dict) else {}


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    parts: tuple[Part, ...]
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    evidence: tuple[str, ...] = ()
    """The ids of the entries that it shows. For the record only: they are not sent."""

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def media(self) -> list[Media]:
        return [part for part in self.parts if not isinstance(part, str)]

    @property
    def pictures(self) -> list[Picture]:
        return [picture for part in self.media for picture in part.as_pictures()]

    @property
    def files(self) -> list[MediaFile]:
        return [f for p in self.media for f in (p.frames if isinstance(p, Video) else (p,))]

    @cached_property
    def data(self) -> dict[str, Any]:
        """As stored: media are `{kind: the name of the file}`, which is the hash of its bytes.

        A video has a list of names, one for each frame.
        """
        parts = [p if isinstance(p, str) else {p.kind: _names(p)} for p in self.parts]
        data: dict[str, Any] = {"role": self.role, "parts": parts}
        if self.tool_calls:
            data["tool_calls"] = [asdict(call) for call in self.tool_calls]
        if self.tool_call_id is not None:
            data["tool_call_id"] = self.tool_call_id
        return data

    @cached_property
    def digest(self) -> str:
        return digest(self.data)


def _names(part: Media) -> str | list[str]:
    return [frame.path.name for frame in part.frames] if isinstance(part, Video) else part.path.name


class Purpose(NamedTuple):
    """What a request is for. It is read from the step, whose text is stored and seeds sampling."""

    kind: Literal["answer", "notes", "agent", "verdict", "other"]
    """`notes` are a summary or a description that an arm asks for, and `other` a plug-in's step."""
    sample: int = 0
    """Which vote it is."""
    criterion: str = ""
    attempt: int = 0

    @classmethod
    def of(cls, step: str) -> Purpose:
        if verdict := re.fullmatch(r'\{"attempt":(\d+),"criterion":(".*")\}', step):
            return cls("verdict", criterion=json.loads(verdict[2]), attempt=int(verdict[1]))
        name, _, number = step.partition("#")
        sample = int(number) - 1 if number.isdecimal() else 0
        if name.startswith(("summary", "describe")):
            return cls("notes", sample)
        if name.startswith("agent"):
            return cls("agent", sample)
        return cls("answer" if name == "answer" else "other", sample)


@dataclass(frozen=True)
class Request:
    """Only `messages`, `tools` and `schema` are sent. The rest tells back ends whose it is."""

    episode: str
    task: str
    arm: str
    trial: int
    messages: tuple[Message, ...]
    form: Form
    seed: int = 0
    step: str = "answer"
    """What it is for, where a task takes several calls. Different steps never share a reply."""
    tools: tuple[Tool, ...] = ()
    schema: Mapping[str, Any] | None = None
    """A JSON Schema for the reply. A back end that cannot enforce it may ignore it."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The `model.*` keys in which its arm differs from the run. See `Model.tuned`."""
    aux: str | None = None
    """The aux model that it is for, if not the model under test."""

    @property
    def purpose(self) -> Purpose:
        return Purpose.of(self.step)

    @property
    def media(self) -> list[Media]:
        return [part for message in self.messages for part in message.media]

    @property
    def pictures(self) -> list[Picture]:
        return [picture for message in self.messages for picture in message.pictures]

    @property
    def videos(self) -> list[Video]:
        return [part for part in self.media if isinstance(part, Video)]


@dataclass(frozen=True)
class Usage:
    """Tokens. `input` includes the `cached` ones read and those `cache_written`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_written: int = 0


@dataclass(frozen=True)
class Reply:
    text: str
    """Raw, with any inline reasoning still in it."""
    finish: Finish = "stop"
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    details: Mapping[str, Any] = field(default_factory=dict)
    """Anything else worth keeping, as JSON: the served model's name, a vendor's refusal."""
    logprobs: Sequence[tuple[str, float, Mapping[str, float]]] = ()
    """Where asked for: each token's text and log-probability, and those of its alternatives."""

    def read(self, form: Form, policy: Policy) -> tuple[Status, Value | None]:
        """The answer, if the reply gives one.

        A reply cut off at the token limit might have gone on to change its mind, so it is no
        answer, except under the official policy, which does not look at why a reply ended.
        """
        if self.finish == "refused" or self.text == declining.PASSED:
            return "refused" if self.finish == "refused" else "abstained", None
        found = extract(self.text, form, policy)
        if found.value is not None and (self.finish == "stop" or policy == "official"):
            return "ok", found.value
        if found.cut_off or self.finish == "length":
            return "truncated", None
        return "refused" if declining.refuses(self.text) else "unparsed", None
