"""Replies that other runs hold to the same request, from the same model."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from carepath._util.hashing import canonical
from carepath._util.secrets import masked, secrets_in
from carepath._util.wording import some
from carepath.confidence.tokens import LOGPROBS
from carepath.config.schema import Config
from carepath.errors import InputError, StopRun
from carepath.models.base import Model
from carepath.models.baselines import Baseline
from carepath.request import Reply
from carepath.serving.faults import Void, void_calls
from carepath.store.folder import runs_in
from carepath.store.manifest import CODE, Agent, Manifest, Service
from carepath.store.records import MODEL, Call, Sent
from carepath.store.store import FILE, Store

log = logging.getLogger("carepath")

_CAP = "max_tokens"
_SETTINGS = "settings"


@contextmanager
def open_sources(config: Config, own: Path) -> Iterator[list[Store]]:
    """The runs that `reuse` names. A folder of runs, such as a sweep's, stands for them all."""
    with ExitStack() as stack:
        stores = []
        for folder in dict.fromkeys(found for path in config.reuse for found in runs_in(path)):
            if not folder.exists() and (own / FILE).is_file():
                log.warning("%s is gone, so nothing more is reused from it.", folder)
            elif folder.resolve() != own.resolve():
                stores.append(stack.enter_context(open_source(folder)))
        yield stores


def open_source(folder: Path) -> Store:
    try:
        return Store(folder, read_only=True)
    except StopRun as error:
        raise InputError(
            f"{folder / FILE} cannot be read ({error.__cause__}). Check its permissions. If its "
            f"run was killed while writing, `carepath score {folder}` repairs it."
        ) from error


@dataclass(frozen=True)
class Source:
    """One agent of one run."""

    store: Store
    name: str
    agent: Agent
    service: Service
    is_alike: bool
    """Whether it has the settings of the agent who reuses, `max_tokens` aside."""

    def weights(self, reply: Reply) -> dict[str, str]:
        """What is known of the weights that gave a reply."""
        details = reply.details
        servers = self.service.servers
        recorded = servers.get(details.get("server", "")) or next(iter(servers.values()), {})
        named = {"model": str(details["model"])} if details.get("model") else {}
        return {**recorded, **details.get("weights", {}), **named}

    @cached_property
    def void(self) -> Mapping[str, Void]:
        return void_calls(self.store)

    @cached_property
    def episodes(self) -> Mapping[str, str]:
        return self.store.episode_hashes()


Held = dict[object, list[tuple[Source, Call]]]
"""One patient's calls in the sources, by what they asked."""


class Reuse:
    """What the sources hold for one agent of a run. `manifest` and `episodes` are that run's."""

    def __init__(
        self,
        stores: Sequence[Store],
        model: Model,
        agent: str,
        manifest: Manifest,
        episodes: Callable[[], Mapping[str, str]],
    ) -> None:
        self.sources: list[Source] = []
        if not (stores and model.shares_replies):
            return
        self._name, self._agent, self._manifest = agent, manifest.agents[agent], manifest
        self._unmasked = model.identity() if secrets_in(model.identity()) else None
        # These answer from the gold, which no request holds.
        baselines = {kind.__name__.lower() for kind in Baseline.__subclasses__()} - {"random"}
        self._episodes = episodes() if self._agent.backend in baselines else None
        self.sources = [source for store in stores for source in self._in(store)]

    def held(self, episode: str) -> Held:
        """This blocks."""
        held: Held = {}
        for source in self.sources:
            if self._episodes is None or source.episodes.get(episode) == self._episodes[episode]:
                void = source.void.get(episode, {})
                for call in source.store.calls(episode, source.name).values():
                    if call.edition == source.agent.edition and call.key not in void:
                        held.setdefault(asked(call), []).append((source, call))
        return held

    def matches(self, held: Held, wanted: Sent) -> Iterator[tuple[Source, Call]]:
        """The calls whose reply is as good as one to `wanted`."""
        for source, call in held.get(asked(wanted), ()):
            old, new = _tuned(source.agent, call), _tuned(self._agent, wanted)
            is_notes = call.purpose.kind == "notes"
            plain = old is source.agent and new is self._agent
            if (
                _fits(call.reply, old.settings.get(_CAP), new.settings.get(_CAP))
                and (LOGPROBS in old.settings or LOGPROBS not in new.settings or is_notes)
                and (source.is_alike if plain else not _differing(old, new))
                and self._has_same_secrets(source.agent, call)
            ):
                yield source, call

    def _has_same_secrets(self, theirs: Agent, call: Call) -> bool:
        """A header may choose the model."""
        if self._unmasked is None:
            return True
        return theirs.made(call, self._unmasked | {_CAP: theirs.settings.get(_CAP)})

    def _in(self, store: Store) -> Iterator[Source]:
        if not store.started:
            return
        theirs, own, backend = store.manifest(), self._manifest, self._agent.backend
        reason = None
        if theirs.requests.settings["seed"] != own.requests.settings["seed"]:
            reason = "it has another seed"
        elif self._episodes and backend != "oracle":
            same = len({canonical([*x.cohort.constants.values()]) for x in (theirs, own)}) == 1
            reason = None if same else "the cohort's constant answers differ"
        if self._name == MODEL:
            keys = _differing(theirs.model, self._agent)
            if said := reason or (CODE in keys and f"the code of {backend} has changed since"):
                log.warning("No reply of the model is reused from %s: %s.", store.folder, said)
            elif keys:
                log.info("The model of %s differs from this one in: %s.", store.folder, some(keys))
        for name, agent in () if reason else theirs.agents.items():
            if not {"backend", "name", CODE}.intersection(keys := _differing(agent, self._agent)):
                yield Source(store, name, agent, theirs.services.get(name, Service()), not keys)


def has_same_secrets(store: Store, name: str, model: Model) -> bool:
    """Whether that agent's calls, if any, were made with this model's. A header may choose it."""
    if not secrets_in(model.fixed_settings()):
        return True
    agent, now = store.manifest().agents[name], model.identity()
    # The other keys are taken as they were, since a default may have changed.
    identity = agent.settings | {k: now[k] for k, shown in masked(now).items() if shown != now[k]}
    calls = (c for c in store.all_calls() if (c.agent, c.edition) == (name, agent.edition))
    made = {agent.made(call, identity) for call in calls}
    return made != {False}


def asked(sent: Sent | Call) -> object:
    """What tells one of a patient's requests from another, but for an arm's own sampling."""
    rest = {key: value for key, value in sent.options.items() if key != _SETTINGS}
    return sent.task, sent.trial, sent.step, tuple(sent.messages), canonical(rest) if rest else ""


def _tuned(agent: Agent, sent: Sent | Call) -> Agent:
    own = sent.options.get(_SETTINGS)
    return agent.but(settings=agent.settings | own) if own else agent


def _differing(old: Agent, new: Agent) -> list[str]:
    """A judge's wording is in its requests, and a plug-in of unknown code may have been edited."""
    if old.backend != new.backend:
        return ["backend"]
    names = [each.name for each in old.differences(new, MODEL)]
    names += [CODE] * bool(new.code and old.code is None)
    return [name for name in names if name not in (_CAP, LOGPROBS, "prompt_version")]


def _fits(reply: Reply, old: int | None, new: int | None) -> bool:
    """Whether a reply given under one `max_tokens` is what another would give."""
    if old == new:
        return True
    if reply.finish == "length":
        return False
    if new is None:
        return True
    return 0 < reply.usage.output < new if old is None else old < new
