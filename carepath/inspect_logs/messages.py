"""Stored requests and replies, in Inspect's types."""

import base64
import mimetypes
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from inspect_ai import model as chat
from inspect_ai.tool import ToolCall, ToolInfo

from carepath import request
from carepath.answers import split_reasoning
from carepath.errors import InputError
from carepath.scoring.results import EpisodeResult, TaskResult
from carepath.store.records import Call
from carepath.store.store import Store
from imaging.metadata import without_metadata

_STOPS: Mapping[str, chat.StopReason] = {"length": "max_tokens", "refused": "content_filter"}


class Messages:
    """One patient's. Each is made once, however many requests repeat it."""

    def __init__(self, store: Store, *, pictures: bool) -> None:
        self._store, self._pictures = store, pictures
        self._made: dict[str, chat.ChatMessage] = {}

    def sent(self, call: Call) -> list[chat.ChatMessage]:
        new = [digest for digest in call.messages if digest not in self._made]
        self._made.update(zip(new, map(self._message, self._store.messages(new)), strict=True))
        return [self._made[digest] for digest in call.messages]

    def transcript(
        self, result: EpisodeResult, tasks: Sequence[TaskResult]
    ) -> list[chat.ChatMessage]:
        """Each task's last request and its reply. One that goes on from the last adds its end."""
        found: list[chat.ChatMessage] = []
        before: list[chat.ChatMessage] = []
        for each in (each for each in tasks if each.calls and each.reply):
            sent, known = self.sent(result.calls[each.calls[-1]]), len(before)
            goes_on = before and sent[:known] == before and sent[known:]
            found += sent[known + 1 :] if goes_on and sent[known].role == "assistant" else sent
            found.append(output_of(each.reply, "").message)
            before = sent
        return found

    def _message(self, data: Mapping[str, Any]) -> chat.ChatMessage:
        content = [each for part in data["parts"] for each in self._content(part)]
        match data["role"]:
            case "system":
                return chat.ChatMessageSystem(content=content)
            case "tool":
                return chat.ChatMessageTool(content=content, tool_call_id=data.get("tool_call_id"))
            case "assistant":
                calls = _calls(request.ToolCall(**call) for call in data.get("tool_calls", ()))
                return chat.ChatMessageAssistant(content=content, tool_calls=calls)
        return chat.ChatMessageUser(content=content)

    def _content(self, part: str | Mapping[str, Any]) -> Iterator[chat.Content]:
        if isinstance(part, str):
            yield chat.ContentText(text=part)
            return
        [(kind, names)] = part.items()
        for name in [names] if isinstance(names, str) else names:
            if self._pictures and kind in ("image", "video"):
                yield chat.ContentImage(image=self._picture(self._store.images / Path(name).name))
            else:
                yield chat.ContentText(text=f"[{kind}]")

    def _picture(self, file: Path) -> str:
        if not file.is_file():
            raise InputError(f"{file} is missing. Restore it from a copy, or add pictures=false.")
        data = base64.b64encode(without_metadata(file.read_bytes(), file)).decode()
        return f"data:{mimetypes.guess_type(file)[0]};base64,{data}"


def output_of(reply: request.Reply | None, model: str) -> chat.ModelOutput:
    if reply is None:
        return chat.ModelOutput(model=model)
    inline, said = split_reasoning(reply.text)
    thoughts = filter(None, (reply.reasoning, inline))
    content: list[chat.Content] = [chat.ContentReasoning(reasoning=each) for each in thoughts]
    message = chat.ChatMessageAssistant(
        content=[*content, chat.ContentText(text=said)], tool_calls=_calls(reply.tool_calls)
    )
    stop = _STOPS.get(reply.finish, "tool_calls" if reply.tool_calls else "stop")
    choice = chat.ChatCompletionChoice(message=message, stop_reason=stop)
    return chat.ModelOutput(model=model, choices=[choice], usage=usage_of([reply]))


def usage_of(replies: Iterable[request.Reply]) -> chat.ModelUsage:
    """Inspect's input tokens leave out those that a cache read or wrote."""
    total = chat.ModelUsage()
    for used in (reply.usage for reply in replies):
        total += chat.ModelUsage(
            input_tokens=used.input - used.cached - used.cache_written,
            output_tokens=used.output,
            total_tokens=used.input + used.output,
            input_tokens_cache_read=used.cached or None,
            input_tokens_cache_write=used.cache_written or None,
        )
    return total


def tools_of(call: Call) -> list[ToolInfo]:
    return [ToolInfo.model_validate(tool) for tool in call.options.get("tools", ())]


def _calls(calls: Iterable[request.ToolCall]) -> list[ToolCall] | None:
    return [ToolCall(call.id, call.name, call.parsed()) for call in calls] or None
