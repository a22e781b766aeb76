"""The plain way to answer: one `generate` for each request. It suits every architecture."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import BatchFeature, RepetitionPenaltyLogitsProcessor

from carepath.answers import write_answer
from carepath.confidence.tokens import ALTERNATIVES, Step, wants_logprobs
from carepath.errors import CallError, StopRun
from carepath.models.base import Cache
from carepath.models.local.base import LocalModel
from carepath.request import Finish, Reply, Request, Usage

NextLogits = Callable[[Sequence[int]], torch.Tensor]
"""The logits that follow a prompt and these further tokens."""


@dataclass(eq=False)
class Job:
    request: Request
    settings: LocalModel
    """The model as the request's arm sets it."""
    scored: bool = False
    """Whether to pick the likeliest option, and not generate."""
    tried_alone: bool = False
    future: Future[Reply] = field(default_factory=Future)
    steps: list[Step] = field(default_factory=list)
    """Of the reply so far, if its log-probabilities are wanted."""

    def chose(self, token: int, logits: torch.Tensor) -> None:
        """`logits` are the network's own, before any penalty, temperature or cut."""
        if wants_logprobs(self.request):
            logprobs = logits.float().log_softmax(-1)
            best, numbers = (of.tolist() for of in logprobs.topk(ALTERNATIVES))
            self.steps.append(
                (token, logprobs[token].item(), dict(zip(numbers, best, strict=True)))
            )

    def settle(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # cancelled meanwhile
            if isinstance(outcome, Reply):
                self.future.set_result(outcome)
            else:
                self.future.set_exception(outcome)


class Runner:
    """`admit` either settles a job, or keeps it in `jobs` until a `step` does."""

    def __init__(self, settings: LocalModel, network: Any, closing: threading.Event) -> None:
        self.settings = settings
        self.network = network
        self.chat = settings.chat
        self.stops = set(network.generation_config.eos_token_id or ())
        self._closing = closing

    @property
    def jobs(self) -> list[Job]:
        return []

    @property
    def cache(self) -> Cache:
        return Cache(paged=False)

    def admit(self, job: Job) -> None:
        self.settings.refuse_unseen(job.request)
        job.steps.clear()  # it starts again after running out of memory
        if job.scored:
            job.settle(self._choose(job))
        else:
            self._generate(job)

    def step(self) -> None:
        """Advance `jobs` by a token."""

    def forget(self, episode: str) -> None:
        """Free what is kept for this patient."""

    def shed(self) -> None:
        """Drop `jobs` and all that is cached, and cache half as much from now on."""

    def regain(self, share: float) -> None:
        """Take back this share of the memory that the caches had at first."""

    def _generate(self, job: Job) -> None:
        settings = job.settings
        inputs = self._inputs(job)
        # Before the reply stands the prompt, a decoder's start token or, after embeddings, nothing.
        lengths, latest = [], list[torch.Tensor]()

        def watch(tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            lengths.append(tokens.shape[1])
            if latest:
                job.chose(int(tokens[0, -1]), latest.pop())
            latest.append(logits[0].clone())
            return self._sound(logits)

        # As a key of `generate`, the penalty would act before `watch`.
        penalty = settings.repetition_penalty
        penalties = [RepetitionPenaltyLogitsProcessor(penalty)] if penalty else []
        sampling = {
            "temperature": settings.temperature,
            "top_k": settings.top_k or 0,
            "top_p": settings.top_p or 1.0,
        }
        torch.manual_seed(job.request.seed)
        tokens = self.network.generate(
            **inputs,
            max_new_tokens=settings.max_tokens,
            do_sample=bool(settings.temperature),
            repetition_penalty=1.0,
            logits_processor=[watch, *penalties],
            **(sampling if settings.temperature else {}),
        )[0].tolist()
        job.chose(tokens[-1], latest.pop())
        job.settle(self._reply(job, tokens[lengths[0] :], inputs["input_ids"].shape[1]))

    def _inputs(self, job: Job, reply: str | None = None) -> Any:
        inputs: Any = BatchFeature(dict(job.settings.chat.encode(job.request.messages, reply)))
        job.settings.refuse_overflow(inputs["input_ids"].shape[1], self.settings.window())
        return inputs.to(self.network.device, dtype=self.network.dtype)

    def _choose(self, job: Job) -> Reply:
        """Score each option by the tokens that tell its answer line from the others'."""
        request, chat = job.request, job.settings.chat
        labels = list(request.form.options)
        replies = [write_answer(request.form, label) for label in labels]
        endings = [chat.tokens(chat.text(request.messages, reply)) for reply in replies]
        tails = _telling_tokens(endings)
        shared = _common(endings)
        logits, usage = self._continuing(job, replies[0], len(endings[0]) - shared)
        contexts = dict.fromkeys(tail[:end] for tail in tails for end in range(len(tail)))
        after = {c: self._sound(logits(c)).float().log_softmax(-1) for c in contexts}
        scores = [sum(after[t[:i]][token].item() for i, token in enumerate(t)) for t in tails]
        best = scores.index(max(scores))
        rounded = {label: round(max(s, -9999), 4) for label, s in zip(labels, scores, strict=True)}
        line = replies[best], scores[best], dict(zip(replies, scores, strict=True))
        return Reply(
            replies[best],
            usage=usage,
            details=self._details(logprobs=rounded),
            logprobs=[line] if wants_logprobs(request) else (),
        )

    def _continuing(self, job: Job, reply: str, drop: int) -> tuple[NextLogits, Usage]:
        """The model after the request and this reply, without their last `drop` tokens."""
        inputs = dict(self._inputs(job, reply))
        shape = inputs["input_ids"].shape
        length = shape[1] - drop

        def logits(more: Sequence[int]) -> torch.Tensor:
            longer = {}
            for key, value in inputs.items():
                if getattr(value, "shape", None) == shape:
                    last = [value[0, length - 1].item()] * len(more)
                    tail = value.new_tensor([more if key == "input_ids" else last])
                    value = torch.cat([value[:, :length], tail], 1)
                longer[key] = value
            options = {"output_logits": True, "return_dict_in_generate": True}
            output = self.network.generate(**longer, max_new_tokens=1, do_sample=False, **options)
            return torch.as_tensor(output.logits[0][0])

        return logits, Usage(length, 1)

    def _sound(self, logits: torch.Tensor) -> torch.Tensor:
        """Passed after each forward, which makes it the place to stop, too."""
        self._stop_if_closing()
        if logits.isnan().any():
            raise CallError(
                f"the model gives NaN in {self._details()['dtype']}. Check its weights, or try "
                "model.dtype=bfloat16 or float32."
            )
        return logits

    def _stop_if_closing(self) -> None:
        if self._closing.is_set():
            raise StopRun("stopped")

    def _reply(
        self, job: Job, tokens: list[int], length: int, *, cached: int = 0, batch: int = 1
    ) -> Reply:
        finish: Finish = "stop" if tokens[-1] in self.stops else "length"
        text = self.chat.decode(tokens, finish)
        usage = Usage(length, len(tokens), cached)
        logprobs = self.chat.spelt(job.steps, job.request.form)
        return Reply(
            text, finish, usage=usage, details=self._details(batch=batch), logprobs=logprobs
        )

    def _details(self, **more: Any) -> dict[str, Any]:
        dtype = str(self.network.dtype).removeprefix("torch.")
        return {"device": self.network.device.type, "dtype": dtype, **more}


def _telling_tokens(endings: Sequence[list[int]]) -> list[tuple[int, ...]]:
    """Each ending from where they first differ up to where it differs from all the others.

    So the label `1` is scored with the end of its message, or it could never lose to `10`.
    """
    shared = _common(endings)
    tails = []
    for ending in endings:
        alike = (_common([ending, other]) for other in endings if other is not ending)
        tails.append(tuple(ending[shared : max(alike, default=shared) + 1]))
    return tails


def _common(endings: Sequence[list[int]]) -> int:
    """How many tokens they all start with."""
    differing = (i for i, tokens in enumerate(zip(*endings, strict=False)) if len(set(tokens)) > 1)
    return next(differing, min(map(len, endings)))
