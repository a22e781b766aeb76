"""The fast way to answer: read only what is new in each prompt, then decode many together.

Prompts are read one at a time, so none is padded. A reply joins the batch when its prompt is
read and leaves it when it ends.
"""

import inspect
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from carepath.errors import CallError
from carepath.models.base import Cache
from carepath.models.local import kv
from carepath.models.local.base import LocalModel
from carepath.models.local.runner import Job, NextLogits, Runner
from carepath.models.local.vision import ImageFeatures, VisionCache, joined
from carepath.request import Request, Usage

# Positions, masks and caches differ by architecture, and a mistake gives fluent wrong answers.
# So only those are listed that the tests hold to the plain path.
_QWEN_TEXT = frozenset({"qwen2", "qwen3", "qwen3_moe", "qwen3_5_text", "qwen3_5_moe_text"})
TEXT_MODELS = _QWEN_TEXT | {"llama", "mistral", "gemma3_text"}
_GRID_MODELS = frozenset(
    {"qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"}
)
VISION_MODELS = _GRID_MODELS | {"idefics3", "gemma3", "internvl", "llava"}


def can_batch(network: Any) -> bool:
    kind, text = network.config.model_type, network.config.get_text_config()
    takes = inspect.signature(network.forward).parameters
    # The extra `vllm` admits an older transformers, whose caches are laid out otherwise.
    if tuple(map(int, transformers.__version__.split(".")[:2])) < (5, 25):
        return False
    # This kind of RoPE changes for the whole batch once its longest row passes a threshold.
    if "cache" not in takes or "longrope" in str(getattr(text, "rope_parameters", "")):
        return False
    if kind in VISION_MODELS:
        known = kind in _GRID_MODELS or text.model_type in TEXT_MODELS
        return known and "mm_encoder_outputs" in takes
    return kind in TEXT_MODELS


@dataclass(frozen=True)
class _Read:
    """A prompt that has been through the model."""

    cache: Any
    logits: torch.Tensor
    position: torch.Tensor
    """Of its last token: one number, or three where pictures have rows and columns."""
    cached: int


@dataclass(eq=False)
class _Row:
    job: Job
    tokens: list[int]
    """The prompt and the reply so far. The last one is not in the cache yet."""
    prompt_length: int
    cached: int
    position: torch.Tensor
    cache: Any
    random: torch.Generator
    filters: Any
    index: int = 0
    batch: int = 1
    """The most rows that it has been decoded with."""


class BatchRunner(Runner):
    def __init__(
        self, settings: LocalModel, network: Any, closing: threading.Event, budget: int
    ) -> None:
        super().__init__(settings, network, closing)
        self._rows: list[_Row] = []
        self._regroup = False
        self._reuses = kv.can_cut(kv.new_cache(network.config))
        self._most = budget
        self._empty(budget)

    @property
    def jobs(self) -> list[Job]:
        return [row.job for row in self._rows]

    @property
    def cache(self) -> Cache:
        return Cache(self._prefixes.room, self._vision.room, paged=False)

    def step(self) -> None:
        rows, device = self._rows, self.network.device
        lengths = [len(row.tokens) for row in rows]
        if self._regroup:
            cache = kv.stacked([kv.Span(r.cache, r.index, len(r.tokens) - 1) for r in rows])
            for index, row in enumerate(rows):
                row.cache, row.index, row.batch = cache, index, max(row.batch, len(rows))
        for row in rows:
            row.position = row.position + 1
        own = torch.arange(max(lengths), 0, -1) <= torch.tensor(lengths)[:, None]
        logits = self.network(
            input_ids=torch.tensor([row.tokens[-1:] for row in rows], device=device),
            attention_mask=None if own.all() else own.long().to(device),
            position_ids=torch.cat([row.position for row in rows], -2).to(device),
            cache=rows[0].cache,
            use_cache=True,
        ).logits[:, -1]
        self._rows = self._advance(rows, logits)
        self._regroup = len(self._rows) < len(rows)

    def forget(self, episode: str) -> None:
        self._prefixes.forget(episode)

    def shed(self) -> None:
        self._rows = []
        self._empty(self._budget // 2)

    def regain(self, share: float) -> None:
        self._set_budget(min(self._most, self._budget + int(self._most * share)))

    @property
    def _budget(self) -> int:
        return self._prefixes.budget + self._vision.budget

    def _empty(self, budget: int) -> None:
        self._vision, self._prefixes = VisionCache(self.network, self.chat, 0), kv.Prefixes(0)
        self._set_budget(budget)

    def _set_budget(self, budget: int) -> None:
        self._vision.budget = budget // 4 if self._reuses else budget
        self._prefixes.budget = budget - self._vision.budget

    def _generate(self, job: Job) -> None:
        if job.request.videos:  # positions and features are kept for pictures alone
            super()._generate(job)
            return
        tokens, images = self._tokens(job)
        read = self._read(job.request, tokens, images)
        random = torch.Generator(read.logits.device).manual_seed(job.request.seed)
        state = read.cached, read.position, read.cache
        row = _Row(job, tokens, len(tokens), *state, random, _filters(job.settings))
        if going_on := self._advance([row], read.logits):
            self._rows += going_on
            self._regroup = True

    def _continuing(self, job: Job, reply: str, drop: int) -> tuple[NextLogits, Usage]:
        if (request := job.request).videos:
            return super()._continuing(job, reply, drop)
        tokens, images = self._tokens(job, reply)
        tokens = tokens[: len(tokens) - drop]
        first = self._read(request, tokens, images)

        def logits(more: Sequence[int]) -> torch.Tensor:
            return (self._read(request, [*tokens, *more], images) if more else first).logits[0]

        return logits, Usage(len(tokens), 1, first.cached)

    def _tokens(self, job: Job, reply: str | None = None) -> tuple[list[int], list[ImageFeatures]]:
        request = job.request
        text, images = job.settings.chat.text(request.messages, reply), []
        for picture in request.pictures:
            self._stop_if_closing()
            images.append(self._vision.features(picture))
        if images:
            first, *rest = text.split(self.chat.processor.image_token)
            if len(rest) != len(images):
                raise CallError(f"the chat template places {len(rest)} of {len(images)} pictures")
            text = first + "".join(
                one.text + after for one, after in zip(images, rest, strict=True)
            )
        tokens = self.chat.tokens(text)
        job.settings.refuse_overflow(len(tokens), self.settings.window())
        return tokens, images

    def _read(self, request: Request, tokens: list[int], images: list[ImageFeatures]) -> _Read:
        config, device = self.network.config, self.network.device
        ids = torch.tensor([tokens])
        pictured = ids == (config.image_token_id if images else -1)
        content = ids.clone()
        content[pictured] = ids.new_tensor(
            [one.content_id for one in images for _ in range(one.tokens)]
        )
        cache = kv.new_cache(config)
        cached = self._prefixes.restore(cache, request.episode, content[0])
        positions = self._positions(ids, pictured, images)
        extra: dict[str, Any] = {}
        if fresh := _last(images, int(pictured[:, cached:].sum())):
            extra["mm_encoder_outputs"] = {"image": joined(fresh)}
            if config.model_type == "gemma3":  # a picture's tokens all see each other
                extra["token_type_ids"] = pictured.long().to(device)
        logits = self.network(
            input_ids=ids[:, cached:].to(device),
            position_ids=positions[..., cached:].to(device),
            cache=cache,
            use_cache=True,
            logits_to_keep=1,
            **extra,
        ).logits[:, -1]
        if self._reuses:
            self._prefixes.keep(request, content[0], cache)
        return _Read(cache, logits, positions[..., -1:], cached)

    def _positions(
        self, ids: torch.Tensor, pictured: torch.Tensor, images: list[ImageFeatures]
    ) -> Any:
        if self.network.config.model_type not in _GRID_MODELS:
            return torch.arange(ids.shape[1])[None]
        grids = [one.grid for one in images if one.grid is not None]
        return self.network.base_model.get_rope_index(
            ids,
            mm_token_type_ids=pictured.int(),
            image_grid_thw=torch.cat(grids) if grids else None,
        )[0]

    def _advance(self, rows: list[_Row], logits: torch.Tensor) -> list[_Row]:
        """Give each row its next token. Returns those that go on."""
        logits = self._sound(logits).float()
        if any(row.filters or row.job.settings.temperature for row in rows):
            picked = [self._pick(row, logits[i : i + 1]) for i, row in enumerate(rows)]
        else:
            picked = logits.argmax(-1).tolist()
        for row, token, own in zip(rows, picked, logits, strict=True):
            row.job.chose(token, own)
            row.tokens.append(token)
            said = row.tokens[row.prompt_length :]
            if token in self.stops or len(said) == row.job.settings.max_tokens:
                reply = self._reply(
                    row.job, said, row.prompt_length, cached=row.cached, batch=row.batch
                )
                row.job.settle(reply)
        return [row for row in rows if not row.job.future.done()]

    def _pick(self, row: _Row, logits: torch.Tensor) -> int:
        """Each row has its own random numbers, so its neighbours do not change its reply."""
        logits = row.filters(torch.tensor([row.tokens], device=logits.device), logits)
        if not row.job.settings.temperature:
            return int(logits.argmax())
        return int(torch.multinomial(logits.softmax(-1), 1, generator=row.random))


def _last(images: list[ImageFeatures], tokens: int) -> list[ImageFeatures]:
    """The pictures that fill the last `tokens` places. A cached prefix never ends inside one."""
    start = len(images)
    while tokens > 0:
        start -= 1
        tokens -= images[start].tokens
    return images[start:]


def _filters(settings: LocalModel) -> Any:
    """In the order of `generate`."""
    wanted: list[tuple[Any, float | None]] = [
        (transformers.RepetitionPenaltyLogitsProcessor, settings.repetition_penalty)
    ]
    if settings.temperature:
        wanted += [
            (transformers.TemperatureLogitsWarper, settings.temperature),
            (transformers.TopKLogitsWarper, settings.top_k),
            (transformers.TopPLogitsWarper, settings.top_p),
        ]
    return transformers.LogitsProcessorList(kind(value) for kind, value in wanted if value)
