"""The Chat Completions wire format."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from carepath.confidence.tokens import Token, whole_characters
from carepath.request import Finish, MediaFile, Message, Reply, ToolCall, Usage, Video

# vLLM ends a reply that loops with `repetition`. Gateways pass on each vendor's own words.
_CUT = ("length", "max_tokens", "max_output_tokens", "model_length", "repetition", "continuation")
_BLOCKED = ("content_filter", "content_filtered", "guardrail_intervened", "refusal", "sensitive")
_FINISHES: Mapping[str, Finish] = {
    **dict.fromkeys((*_CUT, "pause_turn", "model_context_window_exceeded"), "length"),
    **dict.fromkeys((*_BLOCKED, "safety", "recitation", "prohibited_content"), "refused"),
}
_FAILED = re.compile(r"error|abort|cancel|timeout|insufficient_|malformed_|^other$")
_EVENT = re.compile(r"^data: ?(.*)\n", re.MULTILINE)
_BREAKPOINT: dict[str, Any] = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_THOUGHTS = ("reasoning_content", "reasoning")


def body_chunks(
    fields: Mapping[str, Any],
    messages: Sequence[Message],
    detail: str | None,
    cached_to: Message | None = None,
) -> list[bytes | MediaFile]:
    """The JSON body in pieces. A picture stands for its base64, which is never copied.

    The service is told to cache the request up to the text that ends `cached_to`.
    """
    chunks: list[bytes | MediaFile] = []
    text = json.dumps(fields)[:-1] + ', "messages": ['
    for index, message in enumerate(_pictures_out_of_tools(messages)):
        text += ("," if index else "") + json.dumps(_envelope(message))[:-1] + ', "content": '
        if not message.pictures and message is cached_to:
            text += json.dumps([{"type": "text", "text": message.text} | _BREAKPOINT]) + "}"
            continue
        if not message.pictures:
            silent = message.tool_calls and not message.text
            text += json.dumps(None if silent else message.text) + "}"
            continue
        for position, part in enumerate(message.parts):
            text += "," if position else "["
            if isinstance(part, str):
                ends = message is cached_to and position == len(message.parts) - 1
                text += json.dumps({"type": "text", "text": part} | (_BREAKPOINT if ends else {}))
                continue
            if isinstance(part, Video):
                # vLLM's form for a list of frames. It reads each one's format from its bytes.
                text += '{"type": "video_url", "video_url": {"url": "data:video/jpeg;base64'
                for frame in part.frames:
                    chunks += [f"{text},".encode(), frame]
                    text = ""
                text = '"}}'
                continue
            text += '{"type": "image_url", "image_url": {'
            text += f'"detail": "{detail}", ' if detail else ""
            chunks += [f'{text}"url": "data:{part.media_type};base64,'.encode(), part]
            text = '"}}'
        text += "]}"
    return [*chunks, f"{text}]}}".encode()]


def read_reply(data: Any) -> Reply:
    """Raises LookupError, TypeError, AttributeError or ValueError on anything but a completion."""
    choice = data["choices"][0]
    message, reason = choice["message"], str(choice.get("finish_reason") or "stop").lower()
    if _FAILED.search(reason):
        raise ValueError(f"finish_reason is {reason}")
    usage = data.get("usage") or {}
    cache = usage.get("prompt_tokens_details") or {}
    counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
    cached = cache.get("cached_tokens"), cache.get("cache_write_tokens")
    return Reply(
        text=_text(message.get("content") or message.get("refusal")),
        finish="refused" if message.get("refusal") else _FINISHES.get(reason, "stop"),
        reasoning=str(message.get("reasoning_content") or message.get("reasoning") or ""),
        tool_calls=tuple(_tool_call(i, c) for i, c in enumerate(message.get("tool_calls") or ())),
        usage=Usage(*(int(number or 0) for number in (*counts, *cached))),
        details={key: data[key] for key in ("model", "system_fingerprint") if data.get(key)}
        | ({} if reason == "stop" else {"finish_reason": reason}),
        logprobs=_logprobs(choice),
    )


def is_stream(body: str) -> bool:
    return body.lstrip().startswith(("data:", ":", "event:", "id:", "retry:", "error:"))


def joined(body: str) -> dict[str, Any]:
    """A stream's events as one completion. It has an `error` unless the stream came to its end.

    They are parsed in one go, which costs a fraction of parsing each as it arrives.
    """
    lines = [line for line in map(str.strip, _EVENT.findall(body)) if line]
    events = json.loads(f"[{','.join(line for line in lines if line != '[DONE]')}]")
    whole: dict[str, Any] = {}
    texts: dict[str, list[str]] = {key: [] for key in ("content", "refusal", *_THOUGHTS)}
    calls: list[dict[str, Any]] = []
    tokens: list[Any] = []
    reason = None
    for event in events:
        whole |= {key: value for key, value in event.items() if value}
        for choice in (c for c in event.get("choices") or () if not c.get("index")):
            reason, delta = choice.get("finish_reason") or reason, choice.get("delta") or {}
            for key in delta.keys() & texts.keys():
                texts[key].append(_text(delta[key]))
            tokens += (choice.get("logprobs") or {}).get("content") or ()
            for piece in delta.get("tool_calls") or ():
                _extend(calls, piece)
    message = {key: "".join(pieces) for key, pieces in texts.items()}
    if not (reason or (any(message.values()) and "[DONE]" in lines)):
        whole.setdefault("error", "the stream ended before the reply did")
    choice = {"message": message | {"tool_calls": calls}, "finish_reason": reason}
    return whole | {"choices": [choice | {"logprobs": {"content": tokens}}]}


def _logprobs(choice: Any) -> list[Token]:
    """None in any other shape than OpenAI's, which is no fault of a reply that needs none."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        pieces = (
            (
                bytes(each.get("bytes") or each["token"].encode()),
                float(each["logprob"]),
                {x["token"]: float(x["logprob"]) for x in (each.get("top_logprobs") or [])[::-1]},
            )
            for each in choice["logprobs"]["content"]
        )
        return list(whole_characters(pieces))
    return []


def _extend(calls: list[dict[str, Any]], piece: Any) -> None:
    """Some servers give every call the same index, or none, and only its id tells it apart."""
    index, function = piece.get("index"), piece.get("function") or {}
    call = next((call for call in reversed(calls) if call["index"] == index), None)
    if call is None or piece.get("id") not in (None, "", call["id"]):
        call = {"index": index, "id": piece.get("id"), "function": {"name": "", "arguments": ""}}
        calls.append(call)
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    call["function"]["arguments"] += _json_text(function.get("arguments") or "")


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content)
    return str(content or "")


def _json_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _tool_call(index: int, call: Any) -> ToolCall:
    text = _json_text(call["function"].get("arguments") or "{}")
    return ToolCall(call.get("id") or f"call_{index}", call["function"]["name"], text)


def _envelope(message: Message) -> dict[str, Any]:
    envelope: dict[str, Any] = {"role": message.role}
    if message.tool_call_id is not None:
        envelope["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        envelope["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in message.tool_calls
        ]
    return envelope


def _pictures_out_of_tools(messages: Sequence[Message]) -> Iterator[Message]:
    """A tool's result may hold only text here, so its pictures follow in a user message."""
    held: list[Message] = []
    for message in messages:
        if message.role != "tool":
            yield from held
            held = []
        elif message.pictures:
            held.append(Message("user", tuple(message.media)))
            message = Message("tool", (message.text,), tool_call_id=message.tool_call_id)
        yield message
    yield from held
