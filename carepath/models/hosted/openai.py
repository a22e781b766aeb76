"""OpenAI, Azure OpenAI and any compatible server.

This speaks HTTP itself rather than through the SDK, which would serialise every picture of the
history again on every turn. That copying is most of what a harness costs.
"""

import asyncio
import json
import logging
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal
from urllib.parse import quote

import aiohttp
from pydantic import Field, PrivateAttr

from carepath._util.hashing import digest
from carepath._util.hosts import host_of
from carepath._util.tokens import estimate_tokens
from carepath.confidence.tokens import ALTERNATIVES, OTHER_WAYS, wants_logprobs
from carepath.errors import CallError, ContextOverflow, InputError, TransientError
from carepath.models.base import CONTEXT_HINT, Cache, ReplyLost, Served, Workload
from carepath.models.hosted.base import MB, Hosted, Limits, ends_there, has_strict_schema
from carepath.models.hosted.chat_format import body_chunks, is_stream, joined, read_reply
from carepath.models.hosted.encoded import Base64, Chunks
from carepath.models.hosted.failures import failure, is_refusal, late_failure
from carepath.models.hosted.served import ask_cache, ask_server
from carepath.models.replicas import Replicas
from carepath.models.video import ANY_PIXELS, with_pixel_budget
from carepath.request import Reply, Request, Video

log = logging.getLogger("carepath")
_REASONING = re.compile(r"(o\d|gpt-([5-9]|\d\d(?!-turbo)))")
_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")
_MOST_RESPONSE_BYTES = 64 * 2**20
_ASK_SECONDS = 5.0
_SHARES_PIXELS = re.compile(r"qwen[-_]?3", re.IGNORECASE)
_LEAST_PIXELS = 64 * 64
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass
class _Server:
    session: aiohttp.ClientSession
    reveals: bool = True
    """Whether it may say something of its weights. It is not asked again once it has not."""
    told: bool = False
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    asked: int = 0
    served: Served | None = None
    cache: Cache | None = None
    sized: bool = False
    """Whether it was asked for its cache's size."""


class OpenAI(Hosted):
    reasoning_effort: str | None = None
    """How much a reasoning model thinks, such as `low`."""
    reasoning: bool | None = None
    """Whether OpenAI's rules for reasoning models apply. By default the name decides."""
    detail: Literal["auto", "low", "high", "original"] | None = None
    """The resolution at which the service reads pictures."""
    api_version: str | None = None
    """The version of Azure's deployment API. With it, `name` is the deployment."""
    tools: bool | None = None
    """Whether the server takes tool calls. By default only OpenAI and Azure are assumed to."""
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Keys for a vLLM server's chat template, such as `enable_thinking`."""
    processor_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Keys for a vLLM server's picture processor. The server must be started with
    `--trust-request-mm-kwargs`."""
    extra_body: dict[str, Any] = Field(default_factory=dict)
    """Further fields for each request."""

    may_change = Hosted.may_change | {"api_version"}
    accepts = frozenset({"image", "video"})
    vendor_url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    key_variables = ("OPENAI_API_KEY",)

    _servers: dict[str, _Server] = PrivateAttr(default_factory=dict)
    _headers: dict[str, str] = PrivateAttr(default_factory=dict)
    _replicas: Replicas[str] = PrivateAttr(default_factory=lambda: Replicas([""]))
    _said_full: bool = PrivateAttr(default=False)
    _workload: Workload = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        if self._is_azure and not self.api_key_env:
            self.api_key_env = "AZURE_OPENAI_API_KEY"
        if self._reasons and self.reasoning_effort != "none":
            self.drop_sampling("temperature", "top_p")

    @property
    def has_tools(self) -> bool:
        """From GPT-5.4 on, Chat Completions takes tools or reasoning, and not both."""
        if self.tools is not None:
            return self.tools
        effort = self.extra_body.get("reasoning_effort", self.reasoning_effort)
        refused_from = (5, 4) if effort else (5, 6)
        return self._is_vendor and (effort == "none" or self._version < refused_from)

    @property
    def own_server(self) -> bool:
        return not self._is_vendor

    def vendor_limits(self, pictures: int) -> Limits:
        most = 50 if self._is_azure else 1500
        return Limits(images=most, request_bytes=512 * MB) if self._is_vendor else Limits()

    def own_sampling(self) -> dict[str, Any]:
        unset = dict.fromkeys(
            ("min_p", "presence_penalty", "frequency_penalty", "repetition_penalty")
        )
        return unset | {"reasoning_effort": self.reasoning_effort} | self.extra_body

    def lacks_logprobs(self) -> str | None:
        reasons = self._is_vendor and self._reasons and self.reasoning_effort != "none"
        return f"{self.name} gives none while it reasons" if reasons else None

    def check(self, workload: Workload) -> None:
        if self._is_vendor and Video.kind in workload.media:
            raise InputError(f"{self.endpoints()[0]} takes no video. Set send_as=pictures.")
        super().check(workload)

    async def start(self, workload: Workload) -> None:
        self._workload = workload
        # Not the session's headers, which aiohttp would also show to a proxy.
        self._headers = {"Content-Type": "application/json"}
        if key := self.api_key():
            self._headers |= (
                {"api-key": key} if self._is_azure else {"Authorization": f"Bearer {key}"}
            )
        self._replicas = Replicas(self.endpoints())
        self._servers = {
            url: _Server(
                aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(limit=0),
                    timeout=aiohttp.ClientTimeout(sock_connect=20),
                    **self.route(url, workload)._asdict(),
                ),
                reveals=not self._is_vendor,
            )
            for url in dict.fromkeys(self.endpoints())
        }
        for served in await self.served() if Video.kind in workload.media else ():
            if served.software in ("llamacpp", "ollama"):
                raise InputError(
                    f"{served.url} is {served.software}, which takes no `video_url` part. Set "
                    "send_as=pictures, or serve the model with vLLM."
                )

    async def served(self) -> Sequence[Served]:
        urls = () if self._is_vendor else self._servers
        return [found for found in await asyncio.gather(*map(self._ask, urls)) if found]

    async def send(self, request: Request, encoded: Base64, stream: bool) -> Reply:
        streaming = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        url = self._replicas.home_of(request.episode)
        fields = streaming | self._fields(request)
        if wants_logprobs(request):
            fields = self._logprob_fields(self._servers[url].served) | fields
        if request.videos:
            fields |= self._video_fields(fields, self._servers[url].served)
        shared = None
        if self._pays_to_cache and ends_there(request, self._workload):
            fields = {"prompt_cache_options": {"mode": "explicit"}} | fields
            shared = next((m for m in request.messages[-2::-1] if m.role != "assistant"), None)
        chunks = body_chunks(fields, request.messages, self.detail, shared)
        try:
            reply = await self._post(url, chunks, encoded)
        except aiohttp.ClientHttpProxyError as error:
            status = 407 if error.status == 407 else 502
            raise failure(status, f"The proxy says {error.status} {error.message}", {}) from None
        except (aiohttp.ClientError, OSError) as error:
            self._replicas.failed(url)
            raise TransientError(self.redact(f"{url}: {error}")) from error
        except TransientError as error:
            if not error.overloaded:
                self._replicas.failed(url)
            raise
        self._check_room(reply, self._servers[url].served)
        # Asked after each reply, so that none is kept from weights that have just been swapped in.
        served = await self._ask(url) if self._servers[url].reveals else None
        weights = {"weights": served.weights} if served and served.weights else {}
        return replace(reply, details={**reply.details, "server": url, **weights})

    def caches(self) -> Mapping[Hashable, Cache]:
        return {url: server.cache for url, server in self._servers.items() if server.cache}

    def home_of(self, episode: str) -> Hashable:
        return self._replicas.home_of(episode)

    def finished(self, episode: str) -> None:
        super().finished(episode)
        self._replicas.finished(episode)

    async def close(self) -> None:
        for server in self._servers.values():
            await server.session.close()

    @cached_property
    def _is_azure(self) -> bool:
        return bool(self.api_version) or host_of(self.endpoints()[0]).endswith(".azure.com")

    @cached_property
    def _is_vendor(self) -> bool:
        return self._is_azure or host_of(self.endpoints()[0]).endswith("api.openai.com")

    @cached_property
    def _version(self) -> tuple[int, ...]:
        found = _VERSION.match(self.name)
        return tuple(map(int, found.groups("0"))) if found else ()

    @cached_property
    def _pays_to_cache(self) -> bool:
        """Left alone, the service then writes every request to its cache, at a surcharge."""
        return self._is_vendor and not self._is_azure and self._version >= (5, 6)

    @cached_property
    def _reasons(self) -> bool:
        by_name = bool(_REASONING.match(self.name)) and "-chat" not in self.name
        return by_name if self.reasoning is None else self.reasoning

    def _fields(self, request: Request) -> dict[str, Any]:
        cap = "max_completion_tokens" if self._reasons or self._is_vendor else "max_tokens"
        strict = {"strict": True} if has_strict_schema(request) else {}
        shape = {"name": "reply", "schema": request.schema, **strict}
        schema = {"type": "json_schema", "json_schema": shape}
        fields = {
            "model": self.name,
            cap: self.max_tokens,
            "temperature": self.temperature,
            "top_p": self.top_p,
            "seed": request.seed if self.temperature else None,
            "reasoning_effort": self.reasoning_effort,
            "chat_template_kwargs": self.chat_template_kwargs or None,
            "mm_processor_kwargs": self.processor_kwargs or None,
            "tools": [{"type": "function", "function": asdict(t)} for t in request.tools] or None,
            "response_format": schema if request.schema else None,
        }
        if self._is_vendor and not self._is_azure:
            fields["prompt_cache_key"] = digest(request.messages[0].digest)
            # OpenAI keeps new accounts' chats unless told not to. Others may reject the field.
            fields["store"] = False
        return {key: value for key, value in fields.items() if value is not None} | self.extra_body

    def _logprob_fields(self, served: Served | None) -> dict[str, Any]:
        """OpenAI, vLLM, llama.cpp and Ollama give them as they are before sampling."""
        temperature = self.extra_body.get("temperature", self.temperature)
        if served and served.software == "sglang" and temperature not in (0, 1):
            raise InputError(
                "confidence=logprobs: SGLang scales log-probabilities by the temperature. "
                f"Set model.temperature to 0 or 1. Or else: {OTHER_WAYS}"
            )
        return {"logprobs": True, "top_logprobs": ALTERNATIVES}

    def _video_fields(self, fields: Mapping[str, Any], served: Served | None) -> dict[str, Any]:
        """Unless told otherwise, vLLM keeps a clip's first 32 frames and Qwen3-VL shrinks them."""
        loading = fields.get("media_io_kwargs", {})
        video = {"fps": Video.fps} | loading.get("video", {}) | {"num_frames": -1}
        more = {"media_io_kwargs": loading | {"video": video}}
        if _SHARES_PIXELS.search(f"{self.name} {served.weights if served else ''}"):
            given = fields.get("mm_processor_kwargs", {})
            more["mm_processor_kwargs"] = with_pixel_budget(given, _LEAST_PIXELS, ANY_PIXELS)
        return more

    def _address(self, url: str) -> str:
        url = url.removesuffix("/chat/completions")
        if not self.api_version:
            return f"{url}/chat/completions"
        deployment = f"{url.removesuffix('/openai')}/openai/deployments/{quote(self.name, safe='')}"
        return f"{deployment}/chat/completions?api-version={quote(self.api_version)}"

    async def _post(self, url: str, chunks: Chunks, encoded: Base64) -> Reply:
        headers = self._headers | {"Content-Length": str(encoded.length(chunks))}
        data = chunks[0] if len(chunks) == 1 else encoded.stream(chunks)
        received, status = bytearray(), None
        try:
            async with (
                asyncio.timeout(self.timeout) as deadline,
                self._servers[url].session.post(
                    self._address(url), data=data, headers=headers, allow_redirects=False
                ) as response,
            ):
                status = response.status
                await _receive(response, received, deadline, self.timeout)
        except aiohttp.ConnectionTimeoutError:
            raise
        except (TimeoutError, aiohttp.ClientError, OSError) as error:
            if not _is_done(received):
                written = _written(received.decode(errors="replace"))
                if isinstance(error, TimeoutError):
                    raise self.silence(url, written) from error
                if status == 200:
                    raise ReplyLost(self.redact(f"{url}: {error}"), written) from error
                raise
        return self._read(url, response.status, received.decode(errors="replace"), response.headers)

    def _read(self, url: str, status: int, body: str, headers: Mapping[str, str]) -> Reply:
        if is_refusal(status, body):
            return Reply("", "refused", details={"refusal": self.redact(body)[:1000]})
        if status != 200:
            raise failure(status, self.redact(body), headers)
        data, said = None, body
        with suppress(*_MALFORMED):
            data = joined(f"{body}\n") if is_stream(body) else json.loads(body)
            if not data.get("error"):
                return read_reply(data)
            said = json.dumps({"error": data["error"]})
            if error := late_failure(self.redact(said)):
                raise error
        problem = f"{url} sent no chat completion: {' '.join(self.redact(said)[:200].split())!r}"
        began = is_stream(body) or (isinstance(data, dict) and data.get("choices"))
        raise ReplyLost(problem, _written(body)) if began else TransientError(problem)

    async def _ask(self, url: str) -> Served | None:
        """Callers that wait together share one question, put after the last of them came."""
        server, unreachable = self._servers[url], False

        async def get(address: str, read: Callable[[bytearray], Any] = json.loads) -> Any:
            nonlocal unreachable
            try:
                async with (
                    asyncio.timeout(min(self.timeout, _ASK_SECONDS)) as deadline,
                    server.session.get(
                        address, headers=self._headers, allow_redirects=False
                    ) as got,
                ):
                    await _receive(got, body := bytearray(), deadline, 0)
                unreachable |= got.status in (502, 503, 504)
                return read(body) if got.status == 200 else None
            except (aiohttp.ClientConnectorError, TimeoutError):
                unreachable = True
            except (aiohttp.ClientError, OSError, CallError, *_MALFORMED):
                pass
            return None

        before = server.asked
        async with server.asking:
            if server.asked == before:
                server.asked += 1
                server.served = await ask_server(url, self.name, get)
                server.told |= bool(server.served and server.served.weights)
                server.reveals = server.told or (unreachable and server.asked < 3)
                if server.served and not server.sized:
                    server.cache, server.sized = await ask_cache(server.served, get), True
            return server.served

    def _check_room(self, reply: Reply, served: Served | None) -> None:
        early = reply.finish == "length" and 0 < reply.usage.output < 0.9 * (self.max_tokens or 0)
        context = self.context_window or (served and served.context)
        if early and context and reply.usage.input + reply.usage.output >= context - 4:
            raise ContextOverflow(
                f"The server's context of {context:,} tokens was full after {reply.usage.output:,} "
                f"of the reply's {self.max_tokens:,}. Raise it. {CONTEXT_HINT}"
            )
        if early and reply.details.get("finish_reason") == "length" and not self._said_full:
            self._said_full = True
            log.warning(
                "A reply of %s was cut after %d of its %d tokens: the server's context is full, "
                "or it has a cap of its own. Raise that, or such replies count as truncated.",
                *(self.name, reply.usage.output, self.max_tokens),
            )


async def _receive(
    response: aiohttp.ClientResponse, into: bytearray, deadline: asyncio.Timeout, patience: float
) -> None:
    """Each event puts the deadline off. The comments that gateways send as filler do not."""
    clock = asyncio.get_running_loop().time
    streams, renewed = patience and response.content_type == "text/event-stream", clock()
    async for piece in response.content.iter_any():
        into += piece
        if len(into) > _MOST_RESPONSE_BYTES:
            raise CallError("the response is over 64 MiB. Set model.max_tokens.")
        if streams and _is_done(into):
            deadline.reschedule(clock() + 1)  # to close cleanly, so that the connection is kept
        elif streams and b"data:" in piece and clock() - renewed > patience / 100:
            deadline.reschedule((renewed := clock()) + patience * 1.01)


def _is_done(received: bytearray) -> bool:
    return received[-24:].rstrip().endswith((b"\ndata: [DONE]", b"\ndata:[DONE]"))


def _written(body: str) -> int:
    """About how many tokens a broken stream had brought."""
    with suppress(*_MALFORMED):
        message = joined(body)["choices"][0]["message"]
        return sum(estimate_tokens(text) for text in message.values() if isinstance(text, str))
    return 0
