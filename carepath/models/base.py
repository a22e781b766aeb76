"""The seam for models."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field, JsonValue, PrivateAttr

from carepath._util.secrets import masked
from carepath._util.settings import Settings
from carepath.answers.matching import Matching
from carepath.cohort.cohort import Cohort
from carepath.errors import CallError, TransientError
from carepath.models.local.sharing import Tenant
from carepath.request import Reply, Request, Usage
from imaging import Picture

CONTEXT_HINT = (
    "Nothing is cut silently: use a context arm (latest, bm25, timeline_rag) with "
    "context_tokens=N, or send fewer pictures with slices=N or max_pictures=N."
)
NO_TEMPERATURE = "no_temperature"
"""In the details of a reply from a service that rejected the temperature."""
VOTE_TEMPERATURE = 0.7
"""For `vote`, where no temperature is given."""


class ReplyLost(TransientError):
    """The request was taken, and so is billed, but no whole reply came back."""

    def __init__(self, message: str, written: int = 0) -> None:
        super().__init__(message)
        self.written = written
        """About how many tokens did come back."""


class Forbidden(CallError):
    """HTTP 403. Only other calls can tell whether it is the request or the key that is at fault."""


class Prices(Settings):
    """Money per million tokens. Cache reads and writes cost the input price unless given."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)
    cache_written: float | None = Field(default=None, ge=0)

    def cost(self, usage: Usage) -> float:
        read = self.input if self.cached is None else self.cached
        write = self.input if self.cache_written is None else self.cache_written
        fresh = usage.input - usage.cached - usage.cache_written
        inputs = fresh * self.input + usage.cached * read + usage.cache_written * write
        return (inputs + usage.output * self.output) / 1e6


@dataclass(frozen=True)
class RequestSize:
    """How large one task's request is with all its evidence and history."""

    episode: str = ""
    task: str = ""
    pictures: int = 0
    longest_side: int = 0
    text_tokens: int = 0
    """An estimate, without the model's own earlier replies."""
    pixels: int = 0
    clip: int = 0
    """With send_as=video, the most frames in any one clip of the run. `pictures` counts frames."""


@dataclass(frozen=True)
class Workload:
    """What a back end may want to know before its first request."""

    cohort: Cohort
    concurrency: int
    seed: int = 0
    most_pictures: RequestSize = RequestSize()
    """The most that any request can hold, if an agent looks at all that it may.

    It has none if no arm shows any.
    """
    most_text: RequestSize = RequestSize()
    longest_side: int = 0
    heaviest: Callable[[], Sequence[Picture]] = list
    """Draws the pictures of the request with the most pixels."""
    arms: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each arm, with the handles that it uses."""
    trials: int = 1
    planned_pictures: RequestSize = RequestSize()
    """As `most_pictures`, of the requests that do not depend on the model. Refuse a run by this."""
    media: frozenset[str] = frozenset()
    """The kinds of media that the run sends."""
    largest_picture: int = 0
    """In pixels, width times height."""
    matching: Matching = "careful"
    neighbours: Callable[[], Sequence[Tenant]] = list
    """What else the run will put on this model's GPUs. Asking may download their weights."""
    patients: Mapping[str, RequestSize] = field(default_factory=dict)
    """About how much text and how many pixels each needs at once, over all arms and trials."""


class Cache(NamedTuple):
    """What one replica can keep from one request to the next. None sets no limit."""

    tokens: int | None = None
    pixels: int | None = None
    """Of processed pictures, counted as they are sent."""
    paged: bool = True
    """Whether, as in vLLM, a prefix is kept once for all who share it, beside the running batch."""


class StoredReply(NamedTuple):
    episode: str
    task: str
    arm: str
    trial: int
    text: str


@dataclass(frozen=True)
class Served:
    """What one server reveals about a model."""

    url: str
    weights: Mapping[str, str] = field(default_factory=dict)
    """Facts that change only with the weights, such as vLLM's `root` or Ollama's `digest`."""
    context: int | None = None
    """The tokens that it takes in a request and its reply."""
    software: str | None = None
    """`vllm`, `sglang`, `llamacpp` or `ollama`, if it is one of them."""
    names: Sequence[str] = ()
    """Every model that it lists."""
    sampling: Mapping[str, float] = field(default_factory=dict)
    """What it uses where a request says nothing."""


class Model(Settings):
    """Subclass this and write `generate`. Fields become `model.*` keys."""

    name: str | None = None
    """The model's name, or for `human` the reader's."""
    retries: int = Field(default=5, ge=0)
    """How often a call is tried again after a passing fault, such as a server error."""
    prices: Prices | None = None
    """The prices of a million `input`, `output`, `cached` and `cache_written` tokens."""
    context_window: int | None = Field(default=None, ge=1)
    """The model's context length in tokens, where it is unknown or should be smaller."""

    may_change = frozenset({"retries", "prices", "context_window"})
    shares_replies: ClassVar[bool] = True
    """Whether one reply may serve two arms that make the same request."""
    accepts: ClassVar[frozenset[str]] = frozenset({"image"})
    """The kinds of media that it takes. A run with another is refused before its first call."""

    _held_weights: str | None = PrivateAttr(default=None)
    """Of an instance that is given to `run`: a hash of the torch modules that it holds."""

    @abstractmethod
    async def generate(self, request: Request) -> Reply:
        """One attempt. Raise TransientError to be retried, or CallError; never return an error."""

    @property
    def has_tools(self) -> bool:
        """Whether `Request.tools` are understood."""
        return False

    @property
    def default_concurrency(self) -> int:
        return 16

    def window(self) -> int | None:
        """The tokens that a request and its reply may take, if known without a call."""
        return self.context_window

    @property
    def gpus(self) -> int:
        """How many GPUs one replica takes on a cluster that has some."""
        return 0

    def identity(self) -> dict[str, Any]:
        """Whatever shapes a reply, weights included. A run resumes only while this is the same."""
        held = {"revision": self._held_weights} if self._held_weights else {}
        return self.fixed_settings() | held

    def tuned(self, settings: Mapping[str, Any]) -> Self:
        """This model with one arm's `model.*` keys. It shares the weights and connections."""
        if not (own := {k: v for k, v in settings.items() if k in type(self).model_fields}):
            return self
        other = self.model_copy(update=own)
        object.__setattr__(other, "__pydantic_private__", self.__pydantic_private__)
        return other

    def recorded_settings(self) -> dict[str, Any]:
        """The settings as the store keeps them. They must hold no secret."""
        return masked(self.model_dump(mode="json"))

    def sampling(self) -> Mapping[str, JsonValue]:
        """Of a served model: each sampling key's value, or None if it is left to the server."""
        return {}

    @property
    def own_server(self) -> bool:
        """Whether anyone but its maker serves it, so that its name and set-up prove nothing."""
        return False

    def endpoints(self) -> list[str]:
        """The URLs that requests go to. Clinical episodes may reach only allowed hosts."""
        return []

    def check(self, workload: Workload) -> None:
        """Raise InputError if the run cannot work. No weights are loaded and no call is made."""

    def fetch(self) -> None:
        """Download whatever `start` would, so that a node without a network can run."""

    def confirm(self, stored: Iterable[StoredReply]) -> None:
        """On resuming, raise InputError if these replies are no longer what this model gives."""

    async def start(self, workload: Workload) -> None:
        """Load weights or connect. Called before the first request, and not if there is none."""

    async def served(self) -> Sequence[Served]:
        """After `start`: what each server that answers reveals. It sends no patient data."""
        return ()

    def caches(self) -> Mapping[Hashable, Cache]:
        """After `start`: each replica's, where known. Patients are admitted as they fit."""
        return {}

    def home_of(self, episode: str) -> Hashable:
        """The replica that this patient's requests go to."""
        return 0

    def finished(self, episode: str) -> None:
        """No more requests will come for this patient, so whatever was cached for them may go."""

    async def close(self) -> None:
        """Undo `start`, even one that failed."""


class Generative(Model):
    """A model with sampling settings. One left unset is not sent."""

    name: str
    """The name under which a server or vendor offers the model."""
    revision: str | None = None
    """The version of the weights: a hub commit, or your own label for a server's checkpoint."""
    max_tokens: int | None = Field(default=None, ge=1)
    """The most tokens in a reply. One that is cut off counts as wrong."""
    temperature: float | None = Field(default=None, ge=0)
    """The sampling temperature. Local models decode greedily without one."""
    top_p: float | None = Field(default=None, gt=0, le=1)
    """The share of the probability from which tokens are sampled."""

    secret_keys = frozenset(
        {"extra_body", "thinking", "chat_template_kwargs", "processor_kwargs", "engine_args"}
    )
