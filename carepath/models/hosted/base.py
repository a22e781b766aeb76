"""What every service has: an address, a key, a timeout, and limits on pictures."""

import logging
import math
import os
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from pydantic import Field, JsonValue, PrivateAttr, field_validator

from carepath._util.hosts import host_of, is_loopback
from carepath._util.secrets import MASK, masked, secrets_in
from carepath.errors import CallError, InputError, TransientError
from carepath.models.base import NO_TEMPERATURE, VOTE_TEMPERATURE, Generative, ReplyLost, Workload
from carepath.models.hosted.addresses import Route, checked_proxy, checked_url, route_to
from carepath.models.hosted.encoded import Base64, Encoded
from carepath.request import Reply, Request
from imaging import Picture

log = logging.getLogger("carepath")
_NO_STREAMS = re.compile(r"\bstream|HTTP 404", re.IGNORECASE)
MB = 1_000_000


class Limits(NamedTuple):
    """Per request. None means that no limit is known."""

    images: int | None = None
    side: int | None = None
    pixels: int | None = None
    request_bytes: int | None = None
    otherwise: str = ""
    """Another way to get a large picture through."""


def ends_there(request: Request, workload: Workload) -> bool:
    """Whether no later request will begin with this one, so that caching it all is a loss."""
    kind, facts = request.purpose.kind, workload.cohort.facts
    return kind == "verdict" or (kind == "answer" and facts.tasks == facts.episodes)


def has_strict_schema(request: Request) -> bool:
    """Services refuse to enforce a schema that leaves room, as a plug-in's may."""
    return bool(request.schema) and request.purpose.kind == "verdict"


class Hosted(Generative):
    """The key is read from the environment when needed, so it is in no config and no store."""

    temperature: float | None = Field(default=0.0, ge=0)
    """The sampling temperature. `null` leaves it to the server."""
    base_url: list[str] = Field(default_factory=list)
    """The server's address, by default the vendor's. For `openai`, `[URL,URL]` names replicas."""
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The variable that holds the API key, by default `OPENAI_API_KEY`, `AZURE_OPENAI_API_KEY`,
    `ANTHROPIC_API_KEY` or `GEMINI_API_KEY`."""
    proxy: str | None = None
    """The URL of a proxy for every request."""
    timeout: float = Field(default=600, gt=0)
    """The seconds allowed for a call or, while a reply streams, for a silence."""
    stream: bool | None = None
    """Whether replies are streamed, which keeps a slow one from being cut off but costs CPU. By
    default they are if `timeout` is given, or once a reply has timed out."""
    check_weights: bool = True
    """`false` is your word that a server's weights are the same, where it does not tell or they
    seem to differ."""
    max_images: int | None = Field(default=None, ge=0)
    """The most pictures that the service takes in a request, by default the vendor's limit."""
    max_image_side: int | None = Field(default=None, ge=1)
    """The longest side of a picture that it takes, in pixels, by default the vendor's limit."""
    max_request_mb: float | None = Field(default=None, gt=0)
    """The largest request that it takes, in megabytes, by default the vendor's limit."""

    may_change = Generative.may_change | {
        *("base_url", "api_key_env", "proxy", "timeout", "stream", "check_weights"),
        *("max_images", "max_image_side", "max_request_mb"),
    }
    secret_keys = Generative.secret_keys | {"api_key_env", "base_url", "proxy"}
    vendor_url: ClassVar[str]
    url_variable: ClassVar[str]
    key_variables: ClassVar[tuple[str, ...]]

    _encoded: Encoded = PrivateAttr(default_factory=Encoded)
    _timed_out: bool = PrivateAttr(default=False)
    _can_stream: bool = PrivateAttr(default=True)
    _takes_temperature: bool = PrivateAttr(default=True)

    @field_validator("base_url", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value or []

    @field_validator("proxy")
    @classmethod
    def _a_bare_address(cls, value: str | None) -> str | None:
        return value and checked_proxy(value)

    @abstractmethod
    async def send(self, request: Request, encoded: Base64, stream: bool) -> Reply:
        """One attempt."""

    async def generate(self, request: Request) -> Reply:
        """A deployment's or a gateway's name need not show that its model takes no temperature."""
        if self.temperature not in (0, VOTE_TEMPERATURE):
            return await self._generate(request)
        if self._takes_temperature:
            try:
                return await self._generate(request)
            except CallError as error:
                if type(error) is not CallError or "temperature" not in str(error).lower():
                    raise
        reply = await self.tuned({"temperature": None})._generate(request)
        if self._takes_temperature:
            self._takes_temperature = False
            log.info("%s takes no temperature, so none is sent.", self.name)
        return replace(reply, details={**reply.details, NO_TEMPERATURE: True})

    async def _generate(self, request: Request) -> Reply:
        pictures = request.pictures
        encoded = await self._encoded.of(request.episode, pictures)
        if problem := self._past_limits(pictures, encoded.length(pictures)):
            raise CallError(problem)
        slow = self._timed_out or "timeout" in self.model_fields_set
        stream = slow and self._can_stream if self.stream is None else self.stream
        try:
            reply = await self.send(request, encoded, stream)
        except (CallError, InputError) as error:
            unasked = stream and self.stream is None
            if isinstance(error, TransientError) or not (
                unasked and _NO_STREAMS.search(str(error))
            ):
                raise
            self._can_stream = False
            reply = await self.send(request, encoded, False)
        return replace(reply, details={"server": self.endpoints()[0], **reply.details})

    def finished(self, episode: str) -> None:
        self._encoded.forget(episode)

    def silence(self, url: str, written: int = 0) -> ReplyLost:
        """The error for a timeout. Later calls stream, so that a slow reply is not paid twice."""
        self._timed_out = True
        said = f"{url}: no reply in {self.timeout:g} s; if it is only slow, raise model.timeout"
        return ReplyLost(said, written)

    def sampling(self) -> Mapping[str, JsonValue]:
        temperature = self.temperature if self._takes_temperature else None
        own = {"temperature": temperature, "top_p": self.top_p, "top_k": None}
        return masked(own | {"max_tokens": self.max_tokens} | self.own_sampling())

    def own_sampling(self) -> dict[str, Any]:
        """What this service adds to `sampling`."""
        return {}

    def route(self, url: str, workload: Workload) -> Route:
        return route_to(url, self.proxy, clinical=bool(workload.cohort.facts.clinical))

    def vendor_limits(self, pictures: int) -> Limits:
        return Limits()

    def endpoints(self) -> list[str]:
        urls = self.base_url or [os.environ.get(self.url_variable) or self.vendor_url]
        return [checked_url(url) for url in urls]

    @property
    def own_server(self) -> bool:
        return host_of(self.endpoints()[0]) != host_of(self.vendor_url)

    def api_key(self) -> str | None:
        names = (self.api_key_env,) if self.api_key_env else self.key_variables
        key = next((os.environ[name].strip() for name in names if os.environ.get(name)), None)
        if key and not (key.isascii() and key.isprintable()):
            raise InputError(f"${names[0]} holds characters that no key has. Set it again.")
        remote = [url for url in self.endpoints() if not is_loopback(url)]
        # A server of one's own on another node often has no key; a vendor always wants one.
        if not key and (self.api_key_env or host_of(self.vendor_url) in map(host_of, remote)):
            raise InputError(
                f"${names[0]} is not set. Export the key there, or for a server of your own "
                "give model.base_url=URL."
            )
        return key

    def redact(self, text: str) -> str:
        """Services quote a bad key back, and error texts are stored."""
        typed = secrets_in(self.model_dump(mode="json"))
        keys = [self.api_key(), *(key for key in typed if len(key) > 5)]  # not every "a" or "1"
        for key in sorted(filter(None, keys), key=len, reverse=True):
            text = text.replace(key, MASK)
        return re.sub(r"(?<=://)[^/\s@]{1,400}@", "", text)  # a proxy's login

    def check(self, workload: Workload) -> None:
        self.api_key()
        fullest = workload.planned_pictures
        problem = self._excess(fullest.pictures, workload.longest_side, workload.largest_picture, 0)
        if not problem and fullest.pictures and self._limits(0).request_bytes:
            heaviest = workload.heaviest()
            problem = self._past_limits(heaviest, sum(len(p.read()) * 4 // 3 for p in heaviest))
        if problem:
            raise InputError(f"At {fullest.episode}/{fullest.task}: {problem}")

    def drop_sampling(self, *keys: str) -> None:
        """Unset what this model would reject, so that the run records what was really sent."""
        for key in keys:
            if key in self.model_fields_set and getattr(self, key) is not None:
                log.warning("%s does not take model.%s, so it is not sent.", self.name, key)
            vars(self)[key] = None  # which leaves a key that was not given as not given

    def _limits(self, pictures: int) -> Limits:
        vendor = self.vendor_limits(pictures)
        outdated = self.max_image_side and vendor.side and self.max_image_side > vendor.side
        return vendor._replace(
            images=vendor.images if self.max_images is None else self.max_images,
            side=self.max_image_side or vendor.side,
            pixels=None if outdated else vendor.pixels,
            request_bytes=round((self.max_request_mb or 0) * MB) or vendor.request_bytes,
        )

    def _past_limits(self, pictures: Sequence[Picture], weight: int) -> str | None:
        side = max((max(picture.width, picture.height) for picture in pictures), default=0)
        pixels = max((picture.width * picture.height for picture in pictures), default=0)
        return self._excess(len(pictures), side, pixels, weight)

    def _excess(self, count: int, side: int, pixels: int, weight: int) -> str | None:
        limits, fewer = self._limits(count), "slices=N or max_pictures=N"
        square = math.isqrt(limits.pixels) if limits.pixels else side  # fits in any shape
        smaller = f"image_size={min(limits.side or side, square)}{limits.otherwise}"
        for found, most, what, hint, key in (
            (count, limits.images, "pictures in a request", fewer, "max_images"),
            (side, limits.side, "pixels on a side", smaller, "max_image_side"),
            (pixels, limits.pixels, "pixels in a picture", smaller, "max_image_side"),
            (weight, limits.request_bytes, "bytes in a request", fewer, "max_request_mb"),
        ):
            if most is not None and found > most:
                return (
                    f"{found:,} {what} are past the limit of {most:,} for {self.name}, and "
                    f"pictures are never dropped. Use {hint}, or set model.{key} if the limit is "
                    "out of date."
                )
        return None
