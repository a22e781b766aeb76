"""What the store holds, as rows."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from carepath._util.hashing import canonical, digest
from carepath.request import Message, Purpose, Reply, ToolCall, Usage

FORMAT = 2
MODEL = "model"
"""The agent under test. The others are aux models and judges."""
PLAY = "play"
"""The pass whose turns are scored."""
REUSED = "reused"
"""In the details of a reply that was taken from another run."""

# The table `meta` has a row for each field of the `Manifest`, and these.
SERVICE = "service:"
"""Before the name of an agent."""
FLAGS = "flags"
FLAGS_BASIS = "flags_basis"
"""While this hash is the same, the flags need not be looked for again."""
SETTINGS = "settings"
"""What `from=` starts from."""
SETTINGS_FILE = "settings_file"
"""The text of `config.yaml`, if the run wrote that file."""
SETTINGS_LACK = "settings_lack"
"""What a migrated run never recorded."""

SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE episodes (
    position INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, hash TEXT NOT NULL, body BLOB NOT NULL);
CREATE TABLE messages (digest TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE calls (
    episode TEXT, key TEXT, agent TEXT, task TEXT, arm TEXT, trial INTEGER, step TEXT,
    messages TEXT, options TEXT, reply TEXT, seconds REAL, at REAL,
    edition TEXT NOT NULL DEFAULT '', PRIMARY KEY (episode, key));
CREATE TABLE turns (
    pass TEXT, episode TEXT, arm TEXT, trial INTEGER, task TEXT, state TEXT, calls TEXT,
    evidence TEXT, record TEXT, reason TEXT, reply TEXT,
    PRIMARY KEY (episode, pass, arm, trial, task));
CREATE TABLE documents (
    kind TEXT, episode TEXT, key TEXT, body TEXT NOT NULL, PRIMARY KEY (kind, episode, key));
"""

Row = tuple[str, tuple[Any, ...]]
"""A table's name and the values to put in it."""


class Sent(NamedTuple):
    """What tells one request from another."""

    episode: str
    task: str
    trial: int
    step: str
    messages: Sequence[str]
    options: Mapping[str, Any]

    def key(self, agent: str, seal: str, arm: str | None = None) -> str:
        """Under which the reply is stored. `arm` is for a model whose replies arms never share."""
        whose = agent, seal, self.episode, self.task, self.trial, arm
        return digest(*whose, self.step, self.messages, self.options)


@dataclass(frozen=True)
class Call:
    """One finished call. `arm` is the first that asked; others may share it."""

    episode: str
    key: str
    agent: str
    task: str
    arm: str
    trial: int
    step: str
    messages: Sequence[str]
    """Digests, for `Store.messages`."""
    options: Mapping[str, Any]
    """The tools and reply schema that were sent, if any."""
    reply: Reply
    seconds: float
    at: float
    edition: str = ""
    """That of its agent when it was made."""

    @property
    def purpose(self) -> Purpose:
        return Purpose.of(self.step)

    @property
    def reused(self) -> bool:
        return REUSED in self.reply.details

    def sent(self) -> Sent:
        return Sent(self.episode, self.task, self.trial, self.step, self.messages, self.options)

    def row(self) -> Row:
        named = self.episode, self.key, self.agent, self.task, self.arm, self.trial, self.step
        sent = canonical(self.messages), _object(self.options)
        rest = self.seconds, self.at, self.edition
        return "calls", (*named, *sent, _write_reply(self.reply), *rest)

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "Call":
        episode, key, agent, task, arm, trial, step, messages, options, reply, *rest = row
        messages, options, reply = json.loads(f"[{messages},{options},{reply}]")
        named = episode, key, agent, task, arm, trial, step
        return cls(*named, messages, options, _reply_of(reply), *rest)


@dataclass(frozen=True)
class TurnRecord:
    """How one task went in one arm and trial.

    `excused` means that the arm does not apply, and `overflow` that the request, or one whose
    reply it would quote, was too long for the model under `on_overflow=wrong`.
    """

    episode: str
    arm: str
    trial: int
    task: str
    state: Literal["done", "failed", "excused", "overflow"]
    calls: Sequence[str] = ()
    """Keys, in order. The last is the request on record."""
    evidence: Sequence[str] = ()
    record: Mapping[str, Any] = field(default_factory=dict)
    reason: str | None = None
    reply: Reply | None = None
    """Set only where the arm answered with something other than its last call's reply."""

    def answer(self, calls: Mapping[str, Call]) -> Reply | None:
        if self.state != "done":
            return None
        return self.reply or calls[self.calls[-1]].reply

    def row(self, name: str) -> Row:
        """As a turn of the pass of this name."""
        named = name, self.episode, self.arm, self.trial, self.task, self.state
        lists = canonical(self.calls), canonical(self.evidence), _object(self.record)
        reason = self.reason and self.reason.encode(errors="replace").decode()
        return "turns", (*named, *lists, reason, self.reply and _write_reply(self.reply))

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "TurnRecord":
        _, episode, arm, trial, task, state, calls, evidence, record, reason, reply = row
        calls, evidence, record = json.loads(f"[{calls},{evidence},{record}]")
        own = reply and _reply_of(json.loads(reply))
        return cls(episode, arm, trial, task, state, calls, evidence, record, reason, own)


def meta_rows(values: Mapping[str, Any]) -> list[Row]:
    return [("meta", (key, json.dumps(value))) for key, value in values.items()]


def message_row(message: Message) -> Row:
    return "messages", (message.digest, canonical(message.data))


def document_row(kind: str, episode: str, key: str, body: object) -> Row:
    """Anything else about a patient that is part of the record: a verdict, a reviewer's note."""
    return "documents", (kind, episode, key, canonical(body))


def _object(data: Mapping[str, Any]) -> str:
    return canonical(data) if data else "{}"


def _write_reply(reply: Reply) -> str:
    data = vars(reply) | {"usage": vars(reply.usage), "details": dict(reply.details)}
    return canonical(data | {"tool_calls": [asdict(call) for call in reply.tool_calls]})


def _reply_of(data: dict[str, Any]) -> Reply:
    data["usage"] = Usage(**data["usage"])
    data["tool_calls"] = tuple(ToolCall(**call) for call in data["tool_calls"])
    return Reply(**data)
