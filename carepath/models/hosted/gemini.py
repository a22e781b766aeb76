"""Gemini, on Google's SDK and the Developer API."""

import asyncio
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any, Literal

import pybase64
from pydantic import PrivateAttr

from carepath._util.extras import require
from carepath._util.tokens import estimate_tokens
from carepath.confidence.tokens import ALTERNATIVES, Token, wants_logprobs
from carepath.errors import CallError, InputError, TransientError
from carepath.models.base import ReplyLost, Workload
from carepath.models.hosted.base import MB, Hosted, Limits
from carepath.models.hosted.encoded import Base64
from carepath.models.hosted.failures import failure
from carepath.request import Finish, Message, Reply, Request, ToolCall, Usage

log = logging.getLogger("carepath")
_FINISHES: Mapping[str, Finish] = {"STOP": "stop", "MAX_TOKENS": "length", "CONTINUATION": "length"}
_BLOCKED = (
    *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE"),
    *("ESCALATION", "PUP_LIMITED_DISABLED", "MODEL_ARMOR"),
)


class Gemini(Hosted):
    thinking_budget: int | None = None
    """The most tokens of thinking, which count as output tokens."""
    thinking_level: Literal["minimal", "low", "medium", "high"] | None = None
    """How much the model thinks."""
    media_resolution: Literal["low", "medium", "high"] | None = None
    """The resolution at which the service reads pictures."""

    vendor_url = "https://generativelanguage.googleapis.com"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")

    _client: Any = PrivateAttr(default=None)
    _http: Any = PrivateAttr(default=None)

    def model_post_init(self, context: Any) -> None:
        if self.name.startswith("gemini-3") and "temperature" not in self.model_fields_set:
            self.drop_sampling("temperature")  # its makers say that it loops below their default

    @property
    def has_tools(self) -> bool:
        return True

    def vendor_limits(self, pictures: int) -> Limits:
        return Limits(images=3000, request_bytes=100 * MB)

    def own_sampling(self) -> dict[str, Any]:
        return self.model_dump(include={"thinking_budget", "thinking_level", "media_resolution"})

    def lacks_logprobs(self) -> str | None:
        return "Gemini gives none in a stream, and model.stream is true" if self.stream else None

    def check(self, workload: Workload) -> None:
        require("gemini", {"google.genai": "google-genai", "httpx2": "httpx2"})
        if len(self.base_url) > 1:
            raise InputError("model=gemini takes one model.base_url. Give one.")
        if self.name.startswith("gemini-3") and self.temperature not in (None, 1):
            log.warning("Gemini 3 may loop at a temperature other than 1.")
        super().check(workload)

    async def start(self, workload: Workload) -> None:
        import httpx2
        from google import genai

        url = self.endpoints()[0]
        limits = httpx2.Limits(max_connections=None)
        self._http = httpx2.AsyncClient(limits=limits, **self.route(url, workload)._asdict())
        # The SDK's timeout is not used: it would tell the service to end a stream at that time.
        options: Any = {"base_url": url, "httpx_async_client": self._http}
        key = self.api_key() or "none"
        self._client = genai.Client(vertexai=False, api_key=key, http_options=options)

    async def send(self, request: Request, encoded: Base64, stream: bool) -> Reply:
        import httpx2
        from google.genai import errors

        models, clock = self._client.aio.models, asyncio.get_running_loop().time
        contents = _contents(request.messages, encoded)
        fields = {"model": self.name, "contents": contents, "config": self._config(request)}
        chunks: list[Any] = []
        try:
            async with asyncio.timeout(self.timeout) as deadline:
                if not stream or wants_logprobs(request):  # which a stream is refused
                    return _read_reply([await models.generate_content(**fields)], "STOP")
                async for chunk in await models.generate_content_stream(**fields):
                    chunks.append(chunk)
                    deadline.reschedule(clock() + self.timeout)
        except TimeoutError as error:
            raise self.silence(self.endpoints()[0], _written(chunks)) from error
        except errors.APIError as error:
            body = self.redact(json.dumps(error.details, default=str))
            if chunks:
                raise ReplyLost(body[:300], _written(chunks)) from None
            raise failure(error.code, body, getattr(error.response, "headers", {})) from None
        except (httpx2.HTTPError, ValueError) as error:
            said = self.redact(f"no response came back: {error!r}")[:300]
            raise (ReplyLost(said, _written(chunks)) if chunks else TransientError(said)) from error
        return _read_reply(chunks, "a broken stream")

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()

    def _config(self, request: Request) -> dict[str, Any]:
        thinking = {"thinking_budget": self.thinking_budget, "thinking_level": self.thinking_level}
        functions = [
            {"name": t.name, "description": t.description, "parameters_json_schema": t.parameters}
            for t in request.tools
        ]
        system = "\n\n".join(m.text for m in request.messages if m.role == "system")
        resolution = self.media_resolution and f"MEDIA_RESOLUTION_{self.media_resolution.upper()}"
        return {
            "max_output_tokens": self.max_tokens,
            "temperature": self.temperature,
            "top_p": self.top_p,
            "seed": request.seed if self.temperature else None,
            "thinking_config": {k: v for k, v in thinking.items() if v is not None} or None,
            "media_resolution": resolution,
            "system_instruction": system or None,
            "tools": [{"function_declarations": functions}] if functions else None,
            "automatic_function_calling": {"disable": True},
            # Otherwise the SDK sends the request again, billed each time and counted once.
            "automatic_continuation": False,
            "response_mime_type": "application/json" if request.schema else None,
            "response_json_schema": request.schema,
        } | (
            {"response_logprobs": True, "logprobs": ALTERNATIVES} if wants_logprobs(request) else {}
        )


def _contents(messages: Sequence[Message], encoded: Base64) -> list[dict[str, Any]]:
    names: dict[str | None, str] = {}
    contents: list[dict[str, Any]] = []
    for message in (message for message in messages if message.role != "system"):
        parts: list[dict[str, Any]] = [
            {"text": part}
            if isinstance(part, str)
            else {
                "inline_data": {
                    "mime_type": part.as_pictures()[0].media_type,
                    "data": pybase64.b64decode(encoded.of(part.as_pictures()[0])),
                }
            }
            for part in (message.pictures if message.role == "tool" else message.parts)
            if part
        ]
        if message.role == "tool":
            result = {"name": names[message.tool_call_id], "response": {"output": message.text}}
            parts.insert(0, {"function_response": result})
        for call in message.tool_calls:
            names[call.id] = call.name
            signature = call.state and pybase64.b64decode(call.state)
            function = {"name": call.name, "args": call.parsed()}
            parts.append({"function_call": function, "thought_signature": signature})
        role = "model" if message.role == "assistant" else "user"
        if contents and contents[-1]["role"] == role:
            contents[-1]["parts"] += parts
        else:
            contents.append({"role": role, "parts": parts})
    return contents


def _read_reply(chunks: Sequence[Any], unstated: str) -> Reply:
    """`unstated` is the finish reason if no chunk gives one."""
    usage = Usage()
    for counts in (chunk.usage_metadata for chunk in chunks if chunk.usage_metadata):
        written = (counts.candidates_token_count or 0) + (counts.thoughts_token_count or 0)
        usage = Usage(
            counts.prompt_token_count or 0, written, counts.cached_content_token_count or 0
        )
    candidates = [chunk.candidates[0] for chunk in chunks if chunk.candidates]
    if not candidates:
        for chunk in chunks:
            if blocked := chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
                return Reply("", "refused", usage=usage, details={"refusal": blocked.name})
        raise TransientError("the response has no candidate")
    parts = _parts(chunks)
    reasons = [unstated, *(c.finish_reason.name for c in candidates if c.finish_reason)]
    return Reply(
        text="".join(part.text for part in parts if part.text and not part.thought),
        finish=_finish(reasons[-1], usage.output or _written(chunks)),
        reasoning="".join(part.text for part in parts if part.text and part.thought),
        tool_calls=tuple(_tool_call(i, part) for i, part in enumerate(parts) if part.function_call),
        usage=usage,
        details={"model": chunks[0].model_version},
        logprobs=[t for c in candidates if c.logprobs_result for t in _tokens(c.logprobs_result)],
    )


def _tokens(result: Any) -> Iterator[Token]:
    """The service leaves out a log-probability of 0, as it does any value that is its default."""
    for chosen, top in zip_longest(result.chosen_candidates or (), result.top_candidates or ()):
        others = {x.token or "": x.log_probability or 0.0 for x in (top and top.candidates) or ()}
        if chosen:
            yield chosen.token or "", chosen.log_probability or 0.0, others


def _parts(chunks: Sequence[Any]) -> list[Any]:
    contents = (chunk.candidates[0].content for chunk in chunks if chunk.candidates)
    return [part for content in contents if content for part in content.parts or ()]


def _written(chunks: Sequence[Any]) -> int:
    return estimate_tokens("".join(part.text or "" for part in _parts(chunks)))


def _finish(reason: str, written: int) -> Finish:
    """Any reason that is not listed, such as a malformed call, is a fault of the service."""
    if reason.endswith(_BLOCKED):
        return "refused"
    if reason == "MISSING_THOUGHT_SIGNATURE":
        raise CallError(f"the reply ended with {reason}")
    if reason not in _FINISHES:
        raise ReplyLost(f"the reply ended with {reason}", written)
    return _FINISHES[reason]


def _tool_call(index: int, part: Any) -> ToolCall:
    call, signature = part.function_call, part.thought_signature
    state = signature and pybase64.b64encode(signature).decode()
    return ToolCall(call.id or f"call_{index}", call.name, json.dumps(call.args or {}), state)
