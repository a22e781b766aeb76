"""Telling a broken set-up from a weak model, with a few made-up requests.

What arrived is read from the prompt's token count, which no weakness of the model can change. A
check compares counts only with each other, so it holds for any tokenizer.
"""

import asyncio
import re
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from carepath._util.hosts import check_hosts
from carepath._util.tokens import estimate_tokens
from carepath._util.wording import count, some
from carepath.answers import Form, split_reasoning
from carepath.checks.made_up import CODE_WORD, PARAGRAPH_TOKENS, MadeUp
from carepath.checks.size import count_requests, estimate_usage, longest_text
from carepath.engine.plan import RunPlan
from carepath.errors import CallError, CarePathError, InputError, TransientError
from carepath.models.base import CONTEXT_HINT, Model, Served
from carepath.models.baselines import Baseline
from carepath.request import Message, Reply, Request

Status = Literal["pass", "warn", "fail", "skipped"]
Outcome = tuple[Status, str]

_TOLERANCE = 0.02  # of a predicted count, for tokens that merge across a paragraph's edge
_UNITS = {"image": "picture", "video": "frame", "volume": "volume"}
_LONGEST_WAIT = 20.0
_MORE_CONTEXT = (
    "Raise the server's context (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: -c; vLLM: "
    "--max-model-len), or shorten the requests with slices=N, max_pictures=N or a context arm."
)


class Check(NamedTuple):
    name: str
    status: Status
    detail: str


class Answered(NamedTuple):
    reply: Reply
    seconds: float

    @property
    def tokens(self) -> int:
        """In the prompt. 0 where the model reports none."""
        return self.reply.usage.input

    @property
    def content(self) -> str:
        return split_reasoning(self.reply.text)[1].strip()


async def examine(plan: RunPlan, tell: Callable[[Check], None]) -> None:
    """Hand each check to `tell` as it is made."""
    model = plan.model
    if isinstance(model, Baseline) or not model.shares_replies:
        for name in ("reply", "pictures", "context", "sight"):
            tell(Check(name, "skipped", "This model reads no request."))
        return
    workload = plan.workload
    plan.check_media(workload.media)
    model.check(workload)
    kind = next((kind for kind in ("volume", "video") if kind in workload.media), "image")
    frames = workload.planned_pictures.pictures, max(workload.planned_pictures.clip, 2)
    with tempfile.TemporaryDirectory(prefix="carepath-") as folder:
        made_up = MadeUp(Path(folder), workload.longest_side, _wide_share(plan), kind, *frames)
        try:
            await model.start(workload)
            await _Doctor(plan, made_up).examine(tell)
        finally:
            await model.close()


@dataclass
class _Doctor:
    plan: RunPlan
    made_up: MadeUp
    asked: dict[str, Answered] = field(default_factory=dict)
    served: list[Served] = field(default_factory=list)
    per_paragraph: int = 0
    per_picture: float = 0

    async def examine(self, tell: Callable[[Check], None]) -> None:
        checks: dict[str, Callable[[], Awaitable[Outcome]]] = {
            "reply": self.reply,
            "pictures": self.pictures,
            "context": self.context,
            "sight": self.sight,
            "weights": self.weights,
            "usage": self.usage,
            "sampling": self.sampling,
            "hosts": self.hosts,
            "time": self.time,
            **{f"aux.{name}": partial(self.aux, name) for name in self.plan.aux},
        }
        for name, check in checks.items():
            try:
                needs_reply = name not in ("reply", "sampling", "hosts") and not self.asked
                outcome: Outcome = ("skipped", "No reply came.") if needs_reply else await check()
            except CarePathError as error:
                outcome = "fail", str(error)
            tell(Check(name, *outcome))

    async def reply(self) -> Outcome:
        self.served += await self.plan.model.served()
        try:
            answered = await self._filler(1)
        except CallError as error:
            if isinstance(error, TransientError) or not self.plan.model.endpoints():
                raise
            return "fail", (
                f"Even a short text was rejected ({error}). Check model.name against the server's "
                "list of models, and any model.* key that it objects to."
            )
        reply, said = answered.reply, _quoted(answered.content)
        if reply.finish == "length":
            return "warn" if answered.content else "fail", (
                f"The reply to a one-word question was cut off ({said}), and a run counts such a "
                "reply as wrong. Raise model.max_tokens, or turn the model's thinking off."
            )
        if answered.content:
            return "pass", f"An answer came back as content: {said}."
        if reply.reasoning or reply.text.strip():
            return "fail", (
                "The whole reply came as reasoning, which is never scored. Start the server with "
                "this model's own reasoning parser or none, or turn thinking off with "
                "model.chat_template_kwargs.enable_thinking=false."
            )
        return "fail", (
            f"The reply was {'refused' if reply.finish == 'refused' else 'empty'}. Check the "
            "server's chat template, stop words and content filter."
        )

    async def pictures(self) -> Outcome:
        if not (most := self.plan.workload.planned_pictures.pictures):
            return "skipped", "The run sends no pictures."
        # Models fuse frames in pairs, so one more frame may add nothing.
        unit, step = _UNITS[self.made_up.kind], 2 if self.made_up.kind == "video" else 1
        most = max(most, step)
        none, few = (await self._filler(1)).tokens, (await self._filler(1, step)).tokens
        if none and few <= none:
            return "fail", (
                f"The prompt has {none:,} tokens without a {unit} and {few:,} with {step}, so the "
                f"{unit} never reached the model. Serve a vision model, with its projector "
                "(llama.cpp: --mmproj)."
            )
        every = (await self._filler(1, most)).tokens
        if not none:
            return "warn", f"The model took {count(most, unit)}, but counts no tokens."
        one, self.per_picture = (few - none) // step, (every - none) / most
        # The first picture may bring tokens of its own, so a shortfall needs a second look.
        if every < none + (most - 0.5) * one:
            last = every - (await self._filler(1, max(most - step, step))).tokens
            if last <= 0:
                return "fail", (
                    f"One {unit} takes {one:,} tokens, yet {most} take {every - none:,} and the "
                    f"last adds none, so the server drops some. {_MORE_CONTEXT}"
                )
            if self.per_picture < one / 2:
                return "warn", (
                    f"One {unit} takes {one:,} tokens, but each of {most} only "
                    f"{self.per_picture:,.0f}, so they are shrunk. Lower slices= to keep detail."
                )
        return "pass", f"{count(most, unit)} arrived, {self.per_picture:,.0f} tokens each."

    async def context(self) -> Outcome:
        short = await self._filler(1)
        self.per_paragraph = (await self._filler(2)).tokens - short.tokens
        paragraphs, pictures = self._largest()
        long = await self._filler(paragraphs, pictures)
        what = "A request as long as the run's largest"
        if not short.tokens:
            if CODE_WORD in long.content.lower():
                return "pass", f"{what} was answered from its first line."
            return "warn", (
                f"{what} may have been cut: the model counts no tokens, and missed its first "
                f"line. {_MORE_CONTEXT}"
            )
        before = (await self._filler(1, pictures)).tokens
        text = (paragraphs - 1) * self.per_paragraph
        if self.per_paragraph <= 0 or long.tokens < before + text * (1 - _TOLERANCE) - 4:
            expected = before + (text if self.per_paragraph > 0 else paragraphs * PARAGRAPH_TOKENS)
            return "fail", (
                f"{what} has about {expected:,} tokens, and the model got {long.tokens:,}: the "
                f"server cuts prompts. {_MORE_CONTEXT}"
            )
        windows = [self.plan.model.window(), *(server.context for server in self.served)]
        window = min(filter(None, windows), default=0)
        reply = max(getattr(self.plan.model_in(a), "max_tokens", 1) or 1 for a in self.plan.arms)
        if window and long.tokens + reply > window:
            return "warn", (
                f"{what} has {long.tokens:,} tokens, which leaves less than {reply:,.0f} for the "
                f"reply in a context of {window:,}. {CONTEXT_HINT}"
            )
        return "pass", f"{what} arrived whole: {long.tokens:,} tokens."

    async def sight(self) -> Outcome:
        if not self.plan.workload.planned_pictures.pictures:
            return "skipped", "The run sends no pictures."
        said = {
            answer: (await self._ask(mark)).content for answer, mark in self.made_up.marks().items()
        }
        missed = [
            f"{_quoted(text)} for {answer}"
            for answer, text in said.items()
            if set(re.findall(r"[a-z]+", text.lower())) & said.keys() != {answer}
        ]
        what = "place" if self.made_up.kind == "volume" else "colour"
        read = f"It named the {what} of {len(said) - len(missed)} of {len(said)} planted marks"
        if len(missed) <= 1:
            return "pass", f"{read}."
        return "warn", (
            f"{read} ({some(missed, 2)}). If its pictures arrive, the model is weak at seeing, "
            "and its scores will say little about the scans. Try a larger one."
        )

    async def weights(self) -> Outcome:
        self.served += await self.plan.model.served()
        facts = [fact for server in self.served for fact in server.weights.items()]
        facts += [
            ("model", str(name))
            for answered in self.asked.values()
            if (name := answered.reply.details.get("model"))
        ]
        known: dict[str, str] = {}
        for key, value in facts:
            if known.setdefault(key, value) != value:
                return "fail" if getattr(self.plan.model, "check_weights", True) else "warn", (
                    f"Two models answer under one name: {key} is {known[key]} and also {value}. "
                    "Point model.base_url at servers of one model only. If they are the same, "
                    "add model.check_weights=false."
                )
        if not known:
            return "skipped", "No server says which weights it holds."
        return "pass", f"The server names {', '.join(map(' '.join, known.items()))}."

    async def usage(self) -> Outcome:
        if all(answered.tokens for answered in self.asked.values()):
            return "pass", "Every reply came with its token counts."
        return "warn" if self.plan.config.budget is None else "fail", (
            "Replies come without token counts, so a cut prompt goes unseen and cost and budget= "
            "rest on an estimate. Have the server, or the gateway before it, report usage."
        )

    async def sampling(self) -> Outcome:
        model = self.plan.model
        if not model.endpoints() or "temperature" not in type(model).model_fields:
            return "skipped", "No server chooses the sampling."
        if (temperature := self._setting("temperature")) is not None:
            return "pass", f"A temperature of {temperature:g} is sent."
        return "warn", (
            "The temperature is left to the server, so answers may differ between runs. "
            "Set model.temperature=0 if the model takes it."
        )

    async def hosts(self) -> Outcome:
        if not self.plan.private:
            return "skipped", "No episode is clinical."
        try:
            check_hosts(self.plan.model.endpoints(), self.plan.config.allow_hosts)
        except InputError as error:
            return "warn", f"The run will be refused. {error}"
        return "pass", "The clinical episodes may go to this model."

    async def time(self) -> Outcome:
        plan, requests = self.plan, count_requests(self.plan)
        ratio = max(self.per_paragraph, 0) / PARAGRAPH_TOKENS or 1
        usage = estimate_usage(plan, per_picture=self.per_picture, text_ratio=ratio)
        times = sorted(answered.seconds for answered in self.asked.values())
        # Between the quickest and the slowest request, by the size of the run's mean one.
        most = max(answered.tokens for answered in self.asked.values())
        share = min(1, usage.input / requests / most) if most else 0.5
        total = requests * (times[0] + share * (times[-1] - times[0]))
        width = min(plan.workload.concurrency, requests)
        cost = "Add model.prices.input=N and model.prices.output=N for its cost."
        if plan.model.prices:
            cost = (
                f"It costs about {plan.model.prices.cost(usage):,.2f}, with replies of "
                f"{usage.output // requests} tokens and no caching."
            )
        return "pass", (
            f"{times[0]:.2f} to {times[-1]:.2f} s a request. With replies as short, the run's "
            f"{count(requests, 'request')} take about {_clock(total)} one by one, or "
            f"{_clock(total / width)} if the model keeps that pace for {width} at once. {cost}"
        )

    async def aux(self, name: str) -> Outcome:
        model, workload = self.plan.aux[name], self.plan.aux_workload(name)
        model.check(workload)
        try:
            await model.start(workload)
            said = (await _call(model, self.made_up.filler(1))).content
        finally:
            await model.close()
        return "pass" if said else "fail", (
            f"{f'It answered {_quoted(said)}' if said else 'Its answer was empty'}. For the other "
            "checks, run the doctor with it as model=."
        )

    def _largest(self) -> tuple[int, int]:
        """The paragraphs and pictures of the run's longest text or its most pictures."""
        workload, cap = self.plan.workload, longest_text(self.plan)
        sizes = [
            (
                -(-min(size.text_tokens, cap) // PARAGRAPH_TOKENS) or 1,
                min(size.pictures, workload.planned_pictures.pictures),
            )
            for size in (workload.most_text, workload.planned_pictures)
        ]
        text = self.per_paragraph if self.per_paragraph > 0 else PARAGRAPH_TOKENS
        return max(sizes, key=lambda size: size[0] * text + size[1] * self.per_picture)

    def _setting(self, key: str) -> float | None:
        return getattr(self.plan.model, key, None)

    async def _filler(self, paragraphs: int, pictures: int = 0) -> Answered:
        return await self._ask(self.made_up.filler(paragraphs, pictures))

    async def _ask(self, message: Message) -> Answered:
        if message.digest not in self.asked:
            self.asked[message.digest] = await _call(self.plan.model, message)
        return self.asked[message.digest]


async def _call(model: Model, message: Message) -> Answered:
    """Each request is its own patient's. Only a service that asks for a pause is asked again."""
    request = Request(f"doctor-{message.digest[:8]}", "doctor", "full", 0, (message,), Form("open"))
    retries = min(model.retries, 2)
    while True:
        began = time.perf_counter()
        try:
            return Answered(await model.generate(request), time.perf_counter() - began)
        except TransientError as error:
            if not (retries and error.overloaded) or (error.retry_after or 0) > _LONGEST_WAIT:
                raise
            retries -= 1
            await asyncio.sleep(error.retry_after or 2)
        finally:
            model.finished(request.episode)


def _wide_share(plan: RunPlan) -> float:
    """Tokenizers differ most on text that is not ASCII, so the filler has as much as the record."""
    episode = plan.cohort[plan.sizes.most_text.episode or plan.cohort.ids[0]]
    texts = [entry.text for entry in episode.timeline]
    text = "".join(filter(None, [*texts, *(t.prompt or t.question for t in episode.tasks)]))
    return (len(text) - len(text.encode("ascii", "ignore"))) / max(estimate_tokens(text), 1)


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
