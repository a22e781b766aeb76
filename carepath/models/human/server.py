"""One task at a time, between the engine and a reader's page.

The page is sent what the request would send a model, and the form of the answer. It is told no
id, and nothing about any task but the present one.
"""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from aiohttp import web
from pydantic import BaseModel, Field

from carepath._util.web.markup import tag
from carepath._util.web.server import body_of, html
from carepath._util.web.shell import ASSETS, opening
from carepath.answers import Form, Value, extract, write_answer
from carepath.answers.declining import PASSED
from carepath.cohort.cohort import Cohort
from carepath.models.human.shown import shown_form, shown_messages
from carepath.request import Reply, Request
from imaging import Picture

_OWN = Path(__file__).parent / "assets"
_ASSETS = (
    *(ASSETS / name for name in ("base.css", "dom.js")),
    *(_OWN / name for name in ("reader.css", "viewer.js", "reader.js")),
)
_LONGEST_WAIT = 20


class _Answer(BaseModel):
    """A `value` of null passes on the task, which counts as wrong."""

    ticket: str
    value: str | list[str] | dict[str, str | list[str]] | None
    comment: str = Field(default="", max_length=20_000)
    seconds: float | None = Field(default=None, ge=0, allow_inf_nan=False)


@dataclass
class _Asked:
    request: Request
    reply: "asyncio.Future[Reply]"
    ticket: str = field(default_factory=lambda: secrets.token_hex(8))
    shown: float | None = None

    @cached_property
    def pictures(self) -> list[Picture]:
        return self.request.pictures

    @property
    def form(self) -> Form:
        """A step on the way to an answer, such as a summary, is free text."""
        return self.request.form if self.request.purpose.kind == "answer" else Form("open")


class AnswerServer:
    def __init__(self, reader: str | None, cohort: Cohort, *, judged: bool) -> None:
        """`judged`: some answers are written out, so a judge may be needed for them."""
        self._judged = judged
        self._reader = reader
        self._places = {name: place for place, name in enumerate(cohort.ids, 1)}
        self._synthetic = cohort.facts.synthetic
        self._asked: _Asked | None = None
        self._answered: set[str] = set()
        self._ended: Literal["finished", "answered", "paused", "stopped"] | None = None
        self._moved = asyncio.Event()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._page),
            web.get("/task", self._task),
            web.get("/watch/{ticket}", self._watch),
            web.get(r"/picture/{ticket}/{number:\d{1,6}}", self._picture),
            web.post("/answer", self._answer),
        ]

    async def ask(self, request: Request) -> Reply:
        self._asked = _Asked(request, asyncio.get_running_loop().create_future())
        self._move()
        try:
            return await self._asked.reply
        except asyncio.CancelledError:
            self._asked = None
            raise

    def close(self, cause: BaseException | None) -> None:
        """The page is not told the error itself, which may name what a reader must not know."""
        if cause is None:
            # The judge begins once this server has stopped, and may yet fail.
            self._ended = "answered" if self._judged else "finished"
        else:
            self._ended = "stopped" if isinstance(cause, Exception) else "paused"
        self._move()

    def _move(self) -> None:
        """Wake every page that waits."""
        self._moved.set()
        self._moved = asyncio.Event()

    async def _page(self, _: web.Request) -> web.Response:
        wholly = self._synthetic == len(self._places)
        flag = "synthetic patients" if wholly else "some patients are synthetic"
        bar = tag(
            "div.bar",
            tag("span.brand", "CarePath"),
            tag("span", id="place"),
            tag("span.flag.synthetic", flag) if self._synthetic else None,
            tag("span.soft.reader", self._reader),
        )
        head = opening("Reading · CarePath", _ASSETS, served=True)
        return html(head + tag("header.top", bar) + tag("main", id="desk"))

    async def _wait(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT):
                await self._moved.wait()

    async def _watch(self, request: web.Request) -> web.Response:
        """Waits while a task is being read, to tell its page of a pause or another tab's answer."""
        ticket = request.match_info["ticket"]
        if not (self._ended or ticket in self._answered):
            await self._wait()
        state = "taken" if ticket in self._answered else self._ended or "asking"
        return web.json_response({"state": state})

    async def _task(self, _: web.Request) -> web.Response:
        """Waits for the next task, which comes only once the last answer is stored."""
        if not (self._ended or self._asked):
            await self._wait()
        if self._ended or not (asked := self._asked):
            return web.json_response({"state": self._ended or "waiting"})
        asked.shown = asked.shown or time.monotonic()
        return web.json_response(
            {
                "state": "asking",
                "ticket": asked.ticket,
                "patient": self._places[asked.request.episode],
                "patients": len(self._places),
                "messages": shown_messages(asked.request, asked.form),
                "form": shown_form(asked.form),
            }
        )

    async def _picture(self, request: web.Request) -> web.Response:
        pictures = self._current(request.match_info["ticket"]).pictures
        if (number := int(request.match_info["number"])) >= len(pictures):
            raise web.HTTPNotFound(text="The task has no such picture.")
        body = await asyncio.to_thread(pictures[number].read)
        return web.Response(body=body, content_type=pictures[number].media_type)

    async def _answer(self, request: web.Request) -> web.Response:
        answer = await body_of(request, _Answer)
        asked = self._current(answer.ticket)
        text = PASSED if answer.value is None else _written(asked.form, answer.value)
        elapsed = time.monotonic() - (asked.shown or time.monotonic())
        reading = elapsed if answer.seconds is None else min(answer.seconds, elapsed)
        times = {"reading_seconds": round(reading, 2), "elapsed_seconds": round(elapsed, 2)}
        self._asked = None
        self._answered.add(asked.ticket)
        self._move()
        asked.reply.set_result(Reply(text, reasoning=answer.comment.strip(), details=times))
        return await self._task(request)

    def _current(self, ticket: str) -> _Asked:
        if ticket in self._answered:
            raise web.HTTPConflict(text="That task has been answered, and cannot be opened again.")
        if self._asked is None or self._asked.ticket != ticket:
            raise web.HTTPGone(text="That task is not being asked.")
        return self._asked


def _written(form: Form, value: object) -> str:
    """The reply that a model would give for this answer, so that both are scored alike."""
    text = write_answer(form, _checked(form, value))
    if form.kind != "open" and extract(text, form, "careful").value is None:
        raise web.HTTPBadRequest(text="That cannot be read as an answer. Choose or reword it.")
    return text


def _checked(form: Form, value: object) -> Value:
    match form.kind, value:
        case "fields", dict(given) if given.keys() == form.fields.keys():
            return {name: _checked(part, given[name]) for name, part in form.fields.items()}
        case "choices", list(labels) if set(labels) <= form.options.keys():
            return [label for label in form.options if label in labels]
        case "choice", str(label) if label in form.options:
            return label
        case "text", str(text) if text.strip():
            return " ".join(text.split())
        case "open", str(text) if text.strip():
            return text.strip()
    raise web.HTTPBadRequest(text="Answer every part of the question.")
