"""The arm in which the model looks things up, by native tool calls or by writing tags."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count as counting
from typing import Any

from pydantic import Field, PrivateAttr

from carepath._util.wording import count
from carepath.answers import split_reasoning
from carepath.answers.text import narrow
from carepath.arms.base import RunContext
from carepath.arms.context.base import ContextArm
from carepath.arms.context.chart import Chart, Result
from carepath.arms.layout import joined, messages_of
from carepath.arms.turn import Ask, Turn
from carepath.errors import InputError
from carepath.request import Message, Reply, Tool, ToolCall

CALLS_PER_STEP = 4
_TOO_MANY = Result((f"Not served: make at most {CALLS_PER_STEP} calls in a reply.",))
_LAST_STEP = "No look-ups are left. Answer the question now."
_ENTRY = {"type": "integer", "description": "The entry's number."}
_SLICES = "Slices are numbered from 1, towards the head, the front or the patient's right."


def _tool(name: str, description: str, **parameters: Any) -> Tool:
    schema = {"type": "object", "properties": parameters, "required": list(parameters)[:1]}
    return Tool(name, description, schema)


class Native:
    tools: tuple[Tool, ...] = (
        _tool("search", "Find passages of the record by their words.", query={"type": "string"}),
        _tool("read", "Read an entry of the record.", entry=_ENTRY, page={"type": "integer"}),
        _tool(
            "view",
            "See slices of an entry's images. Without `slices` it gives an overview.",
            entry=_ENTRY,
            plane={"type": "string", "enum": ["axial", "coronal", "sagittal"]},
            slices={"type": "array", "items": {"type": "integer"}, "description": _SLICES},
        ),
    )
    guide = "Use the tools to look things up in the patient's record."

    def calls(self, reply: Reply) -> Sequence[ToolCall]:
        return reply.tool_calls

    def messages(self, reply: Reply, results: Sequence[Result]) -> list[Message]:
        """The model's calls and their results, as the conversation goes on with them."""
        said = split_reasoning(reply.text)[1]
        asked = Message("assistant", (said,) if said else (), tool_calls=reply.tool_calls)
        served = (
            Message("tool", joined(result.parts), tool_call_id=call.id, evidence=result.evidence)
            for call, result in zip(reply.tool_calls, results, strict=True)
        )
        return [asked, *served]

    def without_calls(self, reply: Reply) -> Reply:
        return reply


class Tags:
    tools: tuple[Tool, ...] = ()
    guide = (
        "To look things up in the patient's record, reply with tags and wait for the results:\n"
        "[SEARCH: words] finds passages by their words.\n"
        "[READ: N] or [READ: N page P] reads entry N.\n"
        "[VIEW: N] gives an overview of the images of entry N, and [VIEW: N PLANE SLICES] shows "
        f"chosen ones. PLANE is axial, coronal or sagittal. {_SLICES}"
    )

    # In brackets, in any case; or without them, in capitals at the start of a line.
    _TAG = re.compile(
        r"[\[【] ?(?i:(search|read|view)) ?[:：]([^\]】\n]{0,500})[\]】]"
        r"|^[ *`>-]{0,8}(SEARCH|READ|VIEW)\*{0,2}[:：](.{0,500})",
        re.MULTILINE,
    )

    def calls(self, reply: Reply) -> Sequence[ToolCall]:
        calls = []
        for tag in self._TAG.finditer(split_reasoning(reply.text)[1]):
            name, words = (tag[1] or tag[3]).lower(), (tag[2] or tag[4] or "").strip(" *`\r")
            calls.append(ToolCall("", name, json.dumps(_arguments(name, words))))
        return list(dict.fromkeys(calls))

    def messages(self, reply: Reply, results: Sequence[Result]) -> list[Message]:
        parts = joined([part for result in results for part in result.parts])
        evidence = tuple(dict.fromkeys(name for result in results for name in result.evidence))
        said = split_reasoning(reply.text)[1]
        return [Message("assistant", (said,)), Message("user", parts, evidence=evidence)]

    def without_calls(self, reply: Reply) -> Reply:
        """Or `[SEARCH: T3]` might be read as the answer T3."""
        return replace(reply, text=self._TAG.sub("", reply.text))


def _arguments(name: str, words: str) -> dict[str, str]:
    if name == "search":
        return {"query": words}
    plain = re.sub(r"^(entry\b|#|[ =:])+", "", narrow(words).lower())
    entry, rest = (*re.split(r"[\s,;]+", plain, maxsplit=1), "")[:2]
    if name == "read":
        return {"entry": entry, "page": rest}
    planes = [
        w for w in re.findall(r"[a-z]+", rest) if w not in ("plane", "slice", "slices", "and")
    ]
    return {"entry": entry, "plane": next(iter(planes), ""), "slices": rest}


class Agent(ContextArm):
    """The model starts with an index, and may look things up in `steps` replies before it answers.

    Each task starts afresh: the history holds questions and answers, not earlier look-ups.
    """

    steps: int = Field(default=6, ge=1)
    """The most rounds of look-ups before the model must answer."""
    aux: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """The aux model that looks things up. The model under test answers from what it found."""

    _protocol: Native | Tags = PrivateAttr()

    def prepare(self, context: RunContext) -> None:
        super().prepare(context)
        if context.presentation.send_as == "volume":
            raise InputError(
                f"arms: {context.name} asks for slices, so it cannot be played with "
                f"send_as=volume. Set arm.{context.name}.send_as=pictures."
            )
        aux = context.known_aux(self.aux)
        has_tools = context.aux_has_tools[aux] if aux else context.model_has_tools
        self._protocol = Native() if has_tools else Tags()

    def pictures_go_to(self) -> set[str | None]:
        return {None, self.aux}

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"protocol": type(self._protocol).__name__.lower()}

    def picture_ceiling(self, per_scan: int) -> int:
        return self.steps * CALLS_PER_STEP * per_scan

    async def answer(self, turn: Turn, ask: Ask) -> Reply:
        protocol, chart = self._protocol, Chart(turn, self)
        messages = await self._opening(turn, chart)
        used: list[dict[str, str]] = []
        found: list[Result] = []
        for step in counting(1):
            reply = await ask(messages, step=f"agent-{step}", tools=protocol.tools, model=self.aux)
            calls = () if reply.finish == "refused" else protocol.calls(reply)
            if not calls or step > self.steps:
                break
            served = calls[:CALLS_PER_STEP]
            used += [{"name": call.name, "arguments": call.arguments} for call in served]
            results = [await chart.serve(call.name, call.parsed()) for call in served]
            found += results
            results += [_TOO_MANY] * (len(calls) - len(served))
            if step == self.steps:
                results[-1] = replace(results[-1], parts=(*results[-1].parts, _LAST_STEP))
            messages += protocol.messages(reply, results)
        turn.record["agent"] = {"steps": step - 1, "tools": used}
        turn.record["context"] = {
            "tokens": chart.tokens,
            "binds": chart.binds or step > self.steps,
            "partial": chart.partial(),
        }
        if self.aux:
            return await ask(await _with_results(turn, found))
        return protocol.without_calls(reply) if calls else reply

    async def _opening(self, turn: Turn, chart: Chart) -> list[Message]:
        *history, question = await messages_of(turn.with_entries(()))
        corpus = " A search also finds passages of reference documents." * bool(self.corpus)
        rules = (
            f"{self._protocol.guide}{corpus}\nYou may do so {count(self.steps, 'time')}, "
            f"with up to {CALLS_PER_STEP} look-ups each time. When you know enough, "
            "answer with no look-up."
        )
        parts = joined([rules, await chart.index(), *question.parts])
        return [*history, replace(question, parts=parts)]


async def _with_results(turn: Turn, results: Sequence[Result]) -> list[Message]:
    """The question, after each look-up that found something."""
    *history, question = await messages_of(turn.with_entries(()))
    shown = [
        result for result in dict.fromkeys(results) if result.evidence or result.has_references
    ]
    parts = [part for result in shown for part in result.parts] or ["Nothing was looked up."]
    evidence = tuple(dict.fromkeys(name for result in shown for name in result.evidence))
    return [*history, Message("user", joined([*parts, *question.parts]), evidence=evidence)]
