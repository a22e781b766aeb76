"""Watching one model's servers: which weights answer, whether they answer the whole request,
what is billed, and what is refused.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from carepath.confidence.tokens import as_stored
from carepath.errors import CallError, InputError, StopRun
from carepath.models.base import NO_TEMPERATURE, Forbidden, Model, Served
from carepath.request import Reply, Request, Usage
from carepath.serving.billing import ESTIMATE, spent_on, uncounted
from carepath.serving.counts import Conversations
from carepath.serving.faults import AGAIN, REASONING_ONLY, WITHDRAWN, service_rows
from carepath.serving.guard import Guard
from carepath.store.manifest import Fault, Service
from carepath.store.recorder import Recorder
from carepath.store.records import MODEL, Call
from carepath.store.store import DifferentRun

log = logging.getLogger("carepath")

_FORBIDDEN_AT_FIRST, _FORBIDDEN_LATER = 4, 24  # patients in a row, before the key is blamed


class Watch:
    def __init__(
        self, model: Model, recorder: Recorder, agent: str, charge: Callable[[Usage], None]
    ) -> None:
        """`charge` counts what is billed against the budget."""
        self._model, self._recorder, self._agent, self._charge = model, recorder, agent, charge
        self._service = Service()
        self._guards: dict[object, Guard] = {}
        self._may_cut: set[object] = set()
        self._resumed = False
        self._patients: dict[str, Conversations] = {}
        self._forbidden: dict[str, Forbidden] = {}
        self._in_flight: set[asyncio.Event] = set()
        self._answered = False
        self._said: set[str] = set()

    def recall(self) -> None:
        """Read what the store knows. This blocks."""
        store = self._recorder.store
        calls = (call for call in store.all_calls() if call.agent == self._agent)
        stored, self._answered = store.manifest().services.get(self._agent, Service()), any(calls)
        self._service = (stored if self._answered else stored.but(servers={})).but(guarded=True)
        kept = (c for c in store.all_calls() if c.agent == self._agent and c.edition != WITHDRAWN)
        self._resumed = any(call.reply.finish == "stop" for call in kept)

    def started(self, servers: Sequence[Served]) -> None:
        for server in servers:
            self._admit(server.url, server.weights)
        self._may_cut = {server.url for server in servers if server.software == "ollama"}
        self._keep_sampling(servers[0].sampling if servers else {})

    def _keep_sampling(self, told: Mapping[str, object]) -> None:
        if sampling := self._model.sampling():
            self._keep(
                sent={key: value for key, value in sampling.items() if value is not None},
                left_to_server={k: told.get(k) for k, value in sampling.items() if value is None},
            )

    async def generate(self, request: Request) -> Reply:
        """A firewall forbids some requests, and a key without rights all: raise that.

        A refusal comes sooner than a reply, so the calls in flight are heard out first.
        """
        self._in_flight.add(ended := asyncio.Event())
        try:
            reply = await self._model.tuned(request.settings).generate(request)
        except Forbidden as error:
            refusal = self._forbidden[request.episode] = error
        else:
            self._answered, self._forbidden = True, {}
            try:
                return as_stored(request, reply)
            except InputError:
                self.lost(spent_on(request, reply))
                raise
        finally:
            self._in_flight.remove(ended)
            ended.set()
        in_a_row = self._forbidden
        if len(in_a_row) >= (_FORBIDDEN_LATER if self._answered else _FORBIDDEN_AT_FIRST):
            for other in list(self._in_flight):
                await other.wait()
            if self._forbidden is in_a_row:
                raise self._bad_key()
        raise refusal

    def confirm(self, reply: Reply) -> None:
        """Raise InputError if other weights gave this reply."""
        details = reply.details
        if NO_TEMPERATURE in details and "temperature" in self._service.sent:
            self._keep_sampling(self._service.left_to_server)
        if isinstance(url := details.get("server"), str):
            named = {"model": str(details["model"])} if details.get("model") else {}
            self._admit(url, {**details.get("weights", {}), **named})

    def admits(self, weights: Mapping[str, str], origin: Service) -> bool:
        """Whether a reply that these weights gave in another run may stand beside this run's."""
        servers, told = self._service.servers, self._service.left_to_server
        for key, value in origin.left_to_server.items():
            if None not in (value, told.get(key)) and value != told[key]:
                self._say("reuse", f"Replies are not reused: the server's own {key} has changed.")
                return False
        alike = [
            url
            for url, own in servers.items()
            if all(weights.get(k, v) == v for k, v in own.items())
        ]
        if servers and not alike and getattr(self._model, "check_weights", True):
            self._say(
                "reuse",
                f"Replies are not reused: other weights answer as {self._model.name} than gave "
                "them. If they are the same, add model.check_weights=false.",
            )
            return False
        # A reply's `model` is only the name, under which the next checkpoint is often served.
        shown = any(servers[url].keys() & weights.keys() - {"model"} for url in alike)
        if self._model.own_server and not shown and getattr(self._model, "check_weights", True):
            raise InputError(
                f"Nothing but the name {self._model.name} shows that the weights which gave the "
                "replies to reuse are those that are served now: the server is down, or it does "
                "not say, or it did not then. If they are the same, add model.check_weights=false. "
                "To ask everything afresh, add 'reuse=[]'."
            )
        if (origin.mixed or (servers and not alike)) and not self._service.mixed:
            self._keep(mixed=True)
        url = next(iter(alike), "earlier runs")
        if not weights.items() <= servers.get(url, {}).items() and (alike or not servers):
            self._keep(servers=servers | {url: {**servers.get(url, {}), **weights}})
        return True

    async def checked(self, request: Request, call: Call) -> Call:
        """The call as it is stored. Raises StopRun if its reply is no answer to the request."""
        reply = call.reply
        if self._model.own_server:
            try:
                await self._guard(request, call)
            except (CallError, StopRun):
                self.lost(spent_on(request, reply))
                raise
        if not (self._is_billed(reply) and any(estimate := uncounted(request, reply))):
            return call
        self._say(
            "usage",
            f"{self._model.name or 'The model'} reports no token counts, so its cost and "
            "budget= are estimated, and a cut prompt would go unnoticed.",
        )
        return replace(call, reply=replace(reply, details={**reply.details, ESTIMATE: estimate}))

    def lost(self, usage: Usage) -> None:
        """Count a request that was billed and left no reply to store."""
        before = vars(self._service.lost_usage)
        total = Usage(**{kind: before[kind] + tokens for kind, tokens in vars(usage).items()})
        self._keep(lost_replies=self._service.lost_replies + 1, lost_usage=total)
        self._charge(usage)

    def finished(self, episode: str) -> None:
        self._patients.pop(episode, None)

    def ended(self) -> None:
        if self._forbidden and not self._answered:
            raise self._bad_key()
        guards = self._guards.values()
        if not self._resumed and 0 < sum(g.reasoned for g in guards) == sum(
            g.finished for g in guards
        ):
            raise self._stop(REASONING_ONLY)

    async def _guard(self, request: Request, call: Call) -> None:
        reply, count = call.reply, None
        if reply.usage.input:
            patient = self._patients.setdefault(request.episode, Conversations())
            for message in request.messages:
                if message.digest not in patient.sizes:
                    patient.learn(message.digest, message.data)
            count = patient.add(call)
        if (url := reply.details.get("server")) not in self._guards:
            self._guards[url] = Guard(self._test, self._model.retries, url in self._may_cut)
        if fault := self._service.fault or await self._guards[url].fault(request, reply, count):
            raise self._stop(fault)

    async def _test(self, request: Request) -> Reply:
        if fault := self._service.fault:  # found while this waited its turn
            raise self._stop(fault)
        reply = await self._model.tuned(request.settings).generate(request)
        self.lost(spent_on(request, reply))
        return reply

    def _stop(self, fault: Fault) -> StopRun:
        self._keep(fault=fault)
        return StopRun(f"{f'{self._agent}: ' * (self._agent != MODEL)}{fault.said} {AGAIN}")

    def _bad_key(self) -> InputError:
        said = next(iter(self._forbidden.values()))
        return InputError(f"The service refused the key ({said}). Check it and model.api_key_env.")

    def _is_billed(self, reply: Reply) -> bool:
        """A request that a filter turned away is not."""
        return (
            bool(self._model.prices or "server" in reply.details) and "refusal" not in reply.details
        )

    def _admit(self, url: str, facts: Mapping[str, str]) -> None:
        """A server must agree with its own record, and a new one with some other's."""
        servers = self._service.servers
        own = servers.get(url, {})
        if facts.items() <= own.items():
            return
        for key, value in facts.items():
            known = (
                {url: own[key]}
                if key in own
                else {u: f[key] for u, f in servers.items() if key in f}
            )
            if not known or value in known.values():
                continue
            change = f"its {key} is {value}, where this run has {next(iter(known.values()))}"
            if getattr(self._model, "check_weights", True):
                raise DifferentRun(
                    f"Other weights answer as {self._model.name} at {url}: {change}. None of their "
                    "replies is stored. Serve the same weights to resume, or choose another out= "
                    "folder and reuse nothing ('reuse=[]'). If they are the same, add "
                    "model.check_weights=false."
                )
            self._say("weights", f"The weights at {url} may differ: {change}.")
            self._keep(mixed=True)
        self._keep(servers=servers | {url: {**own, **facts}})

    def _keep(self, **changes: object) -> None:
        self._service = self._service.but(**changes)
        for row in service_rows({self._agent: self._service}):
            self._recorder.note(row)

    def _say(self, topic: str, text: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            log.warning("%s", text)
