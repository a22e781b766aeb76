"""Claude, on Anthropic's SDK."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field, PrivateAttr

from carepath._util.extras import require
from carepath._util.tokens import estimate_tokens
from carepath.confidence.stated import INSTRUCTION
from carepath.errors import InputError, TransientError
from carepath.models.base import ReplyLost, Workload
from carepath.models.hosted.base import MB, Hosted, Limits, ends_there, has_strict_schema
from carepath.models.hosted.encoded import Base64
from carepath.models.hosted.failures import failure, late_failure
from carepath.request import Finish, Message, Part, Reply, Request, ToolCall, Usage

# Later models answer 400 to any sampling setting, and take larger pictures.
_UP_TO_4_6 = re.compile(r"claude-(3|[a-z]+-4(-[0-6])?(-\d{8})?$)")
# Later models have a context of over 200,000 tokens, and take more pictures.
_UP_TO_4_5 = re.compile(r"claude-(3|[a-z]+-4(-[0-5])?(-\d{8})?$)")
_NO_SCHEMAS = re.compile(r"claude-(3|[a-z]+-4(-[01])?(-\d{8})?$)")
_FINISHES: Mapping[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "pause_turn": "length",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
}
_MALFORMED = (ValueError, LookupError, AttributeError, TypeError, AssertionError, RuntimeError)


class Anthropic(Hosted):
    max_tokens: int = Field(default=4096, ge=1)
    thinking: dict[str, Any] = Field(default_factory=dict)
    """Claude's `thinking` settings, sent as they are."""
    effort: str | None = None
    """Claude's `effort` setting."""
    cache: Literal["5m", "1h", "off"] = "5m"
    """How long the service keeps a prompt in its cache."""
    oversized_images: Literal["error", "downsize"] = "error"
    """Whether a picture past 1,568 px or 1.2 megapixels (after Claude 4.6, 2,576 px or 3.75) is
    refused, or left for the service to shrink."""
    extra_body: dict[str, Any] = Field(default_factory=dict)
    """Further fields for each request."""

    may_change = Hosted.may_change | {"cache"}
    vendor_url = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables = ("ANTHROPIC_API_KEY",)

    _client: Any = PrivateAttr(default=None)
    _workload: Workload = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        thinks = self.thinking.get("type", "disabled") != "disabled"
        if thinks or not _UP_TO_4_6.match(self.name):
            self.drop_sampling("temperature", "top_p")
        elif self.top_p and "temperature" not in self.model_fields_set:
            self.drop_sampling("temperature")  # most of these models refuse the two together

    @property
    def has_tools(self) -> bool:
        return True

    def vendor_limits(self, pictures: int) -> Limits:
        most = 100 if _UP_TO_4_5.match(self.name) else 600
        hard = Limits(most, 2000 if pictures > 20 else 8000, request_bytes=32 * MB)
        if self.oversized_images == "downsize":
            return hard
        side, pixels = (1568, 1_200_000) if _UP_TO_4_6.match(self.name) else (2576, 3_750_000)
        if hard.side and side > hard.side:
            return hard._replace(pixels=pixels)
        otherwise = ", or model.oversized_images=downsize to let the service shrink them"
        return hard._replace(side=side, pixels=pixels, otherwise=otherwise)

    def own_sampling(self) -> dict[str, Any]:
        return {"thinking": self.thinking or None, "effort": self.effort} | self.extra_body

    def check(self, workload: Workload) -> None:
        require("anthropic", {"anthropic": "anthropic"})
        if len(self.base_url) > 1:
            raise InputError("model=anthropic takes one model.base_url. Give one.")
        super().check(workload)

    async def start(self, workload: Workload) -> None:
        import anthropic

        url, self._workload = self.endpoints()[0], workload
        # With a timeout of our own, the SDK does not insist on streaming for long replies.
        self._client = anthropic.AsyncAnthropic(
            api_key=self.api_key() or "none",
            base_url=url.removesuffix("/v1"),
            max_retries=0,
            timeout=self.timeout,
            http_client=anthropic.DefaultAsyncHttpxClient(
                follow_redirects=False, **self.route(url, workload)._asdict()
            ),
        )

    async def send(self, request: Request, encoded: Base64, stream: bool) -> Reply:
        import anthropic
        import httpx2

        fields, pieces = self._fields(request, encoded), list[str]()
        try:
            if stream:
                return _read_reply(await self._stream(fields, pieces))
            return _read_reply(await self._client.messages.create(**fields))
        except anthropic.APIStatusError as error:
            if error.status_code == 200:  # an error event, within a stream
                body = self.redact(json.dumps(error.body, default=str))
                raise late_failure(body) or ReplyLost(body[:300], _tokens(pieces)) from None
            body = self.redact(error.response.text)
            raise failure(error.status_code, body, error.response.headers) from None
        except (anthropic.APIError, httpx2.HTTPError, TimeoutError, *_MALFORMED) as error:
            cause = error.__cause__ if isinstance(error, anthropic.APIError) else error
            if isinstance(cause, TimeoutError | httpx2.ReadTimeout):
                raise self.silence(self.endpoints()[0], _tokens(pieces)) from error
            said = self.redact(f"no message came back: {error}")
            raise (ReplyLost(said, _tokens(pieces)) if pieces else TransientError(said)) from error

    async def _stream(self, fields: Mapping[str, Any], pieces: list[str]) -> Any:
        """`pieces` gets the text as it comes. Pings are no events, so they put off no timeout."""
        from anthropic.types import Message as Whole

        clock = asyncio.get_running_loop().time
        async with (
            asyncio.timeout(self.timeout) as deadline,
            self._client.messages.stream(**fields) as events,
        ):
            if "event-stream" not in events.response.headers.get("content-type", ""):
                return Whole.construct(**json.loads(await events.response.aread()))
            async for event in events:
                deadline.reschedule(clock() + self.timeout)
                pieces.append(
                    getattr(event, event.type) if event.type in ("text", "thinking") else ""
                )
            message = await events.get_final_message()
        if message.stop_reason is None:
            raise ValueError("the stream ended before the reply did")
        return message

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _fields(self, request: Request, encoded: Base64) -> dict[str, Any]:
        chat = _chat(
            [m for m in request.messages if m.role != "system"], encoded, self.oversized_images
        )
        if self.cache != "off":
            # A breakpoint looks back only 20 blocks, which one scan can fill: mark two turns.
            turns = [turn for turn in chat if turn["role"] == "user"]
            for turn in turns[-2 : -1 if ends_there(request, self._workload) else None]:
                # The next request repeats the question without what asked for a confidence.
                last = -2 if turn["content"][-1].get("text") == INSTRUCTION else -1
                turn["content"][last]["cache_control"] = {"type": "ephemeral", "ttl": self.cache}
        sampling = {"temperature": self.temperature, "top_p": self.top_p}
        output: dict[str, Any] = {"effort": self.effort} if self.effort else {}
        if has_strict_schema(request) and not _NO_SCHEMAS.match(self.name):
            output["format"] = {"type": "json_schema", "schema": request.schema}
        optional = {
            "system": "\n\n".join(m.text for m in request.messages if m.role == "system"),
            "thinking": self.thinking,
            "output_config": output,
            "tools": [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": tool.parameters,
                }
                for tool in request.tools
            ],
            "extra_body": {k: v for k, v in sampling.items() if v is not None} | self.extra_body,
        }
        fields = {"model": self.name, "max_tokens": self.max_tokens, "messages": chat}
        return fields | {"timeout": self.timeout} | {k: v for k, v in optional.items() if v}


def _chat(messages: Sequence[Message], encoded: Base64, oversized: str) -> list[dict[str, Any]]:
    chat: list[dict[str, Any]] = []
    for message in messages:
        # An empty text block is an error here.
        parts = [part for part in message.parts if not isinstance(part, str) or part.strip()]
        blocks = [_block(part, encoded, oversized) for part in parts]
        if message.role == "tool":
            blocks = [
                {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": blocks}
            ]
        for call in message.tool_calls:
            blocks[:0] = json.loads(call.state or "[]")
            blocks.append(
                {"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed()}
            )
        role = "assistant" if message.role == "assistant" else "user"
        if chat and chat[-1]["role"] == role:
            chat[-1]["content"] += blocks
        else:
            chat.append({"role": role, "content": blocks})
    return chat


def _block(part: Part, encoded: Base64, oversized: str) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {
        "type": "base64",
        "media_type": part.as_pictures()[0].media_type,
        "data": encoded.of(part.as_pictures()[0]).decode(),
    }
    return {"type": "image", "source": source, "transformations": {"oversized_image": oversized}}


def _tokens(pieces: Sequence[str]) -> int:
    return estimate_tokens("".join(pieces))


def _read_reply(message: Any) -> Reply:
    blocks, usage = message.content, message.usage
    if (reason := message.stop_reason or "end_turn") not in _FINISHES:
        raise ReplyLost(f"the reply ended with {reason}", usage.output_tokens)
    thoughts = [block.to_dict() for block in blocks if block.type.endswith("thinking")]
    uses = [block for block in blocks if block.type == "tool_use"]
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    return Reply(
        text="".join(block.text for block in blocks if block.type == "text"),
        finish=_FINISHES[reason],
        reasoning="\n".join(thought.get("thinking", "") for thought in thoughts),
        tool_calls=tuple(
            ToolCall(use.id, use.name, json.dumps(use.input), None if i else json.dumps(thoughts))
            for i, use in enumerate(uses)
        ),
        usage=Usage(usage.input_tokens + read + written, usage.output_tokens, read, written),
        details={"model": message.model},
    )
