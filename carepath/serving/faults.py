"""The stored replies that are no answers, because their server was broken when it gave them.

They are never scored or reused, and a run that goes on asks for them again. A run's `Guard` leaves
a `Fault` that says which they are. In a run that had no guard, its token counts must tell.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from carepath.errors import InputError
from carepath.serving.counts import (
    USUAL_CONTEXT,
    Conversations,
    Count,
    Cuts,
    Drops,
    Size,
    all_reasoning,
)
from carepath.store.manifest import Fault, Service
from carepath.store.records import (
    MODEL,
    SERVICE,
    Call,
    Row,
    TurnRecord,
    document_row,
    meta_rows,
)
from carepath.store.store import Store

MOST_PER_USUAL = 1.5
"""A tokenizer takes up to this many times the tokens that `estimate_tokens` gives."""
AGAIN = "Then run the same command, which asks those calls again."
REASONING_ONLY = Fault(
    said="The server puts replies wholly in the reasoning field, which is never read as an answer. "
    "Start it with this model's own reasoning parser or none (vLLM: --reasoning-parser; llama.cpp: "
    "--reasoning-format none).",
    reasoning=True,
)
_CUT = (
    "The server cut prompts, so part of the record did not reach the model. Raise its context "
    "(Ollama: OLLAMA_CONTEXT_LENGTH)."
)
_DROPPED = (
    "The server dropped pictures or frames, so they did not reach the model. `carepath doctor` "
    "names the fix."
)
WITHDRAWN = "withdrawn"
"""The edition of a call that is kept only as a record of what was paid for."""
_VERDICTS = "verdicts"

Void = Mapping[str, str]
"""One patient's calls that are no answers, by key, each with the reason."""


def void_calls(store: Store) -> dict[str, dict[str, str]]:
    """By episode. No call is read unless a fault was found or the run had no guard."""
    void = defaultdict[str, dict[str, str]](dict)
    for agent, service in store.manifest().services.items():
        found = [service.fault] if service.fault else []
        faults = found if service.guarded else list(_evident(store, agent))
        whose = "" if agent == MODEL else f"{agent}: "
        for call, count in _counted(store, agent) if faults else ():
            if fault := next((each for each in faults if _covers(each, call, count.size)), None):
                void[call.episode][call.key] = f"{whose}{fault.said} {AGAIN}"
    return dict(void)


def unanswered(turns: Iterable[TurnRecord], void: Void, order: list[str]) -> Iterator[TurnRecord]:
    """Those that rest on such a call as failed, with all after them, which may quote the reply.

    `order` has the ids of the patient's tasks.
    """
    reasons: dict[tuple[str, int], str] = {}
    places = {task: place for place, task in enumerate(order)}
    for turn in sorted(turns, key=lambda turn: places.get(turn.task, len(places))):
        if own := next((void[key] for key in turn.calls if key in void), None):
            reasons[turn.arm, turn.trial] = own
        reason = reasons.get((turn.arm, turn.trial))
        yield replace(turn, state="failed", reason=reason, reply=None) if reason else turn


def unjudged(documents: Mapping[str, Any], void: Void) -> dict[str, Any]:
    """A patient's verdicts, without those that rest on such a call."""
    return {
        key: {c: of for c, of in body.items() if void.keys().isdisjoint(of.get("calls", ()))}
        for key, body in documents.items()
    }


def withdraw(store: Store) -> None:
    """Before more calls are made: set aside what is void, so that it is asked again."""
    services = store.manifest().services
    if all(service.guarded and not service.fault for service in services.values()):
        return
    rows = [row for each in void_calls(store).items() for row in _withdrawn(store, *each)]
    cleared = {name: each.but(guarded=True, fault=None) for name, each in services.items()}
    store.write([*rows, *service_rows(cleared)])


def service_rows(services: Mapping[str, Service]) -> list[Row]:
    return meta_rows({SERVICE + k: each.model_dump(mode="json") for k, each in services.items()})


def _withdrawn(store: Store, name: str, void: Void) -> Iterator[Row]:
    calls, episode = store.calls(name), store.episode(name)
    order, failed = [task.id for task in episode.tasks] if episode else [], set()
    yield from (replace(calls[key], edition=WITHDRAWN).row() for key in void)
    for kind, turns in store.passes(name).items():
        for turn in (t for t in unanswered(turns, void, order) if t.state == "failed"):
            failed.add((turn.task, turn.arm, turn.trial))
            yield turn.row(kind)
    if any(tuple(json.loads(key)[1:4]) in failed for key in store.documents("label", name)):
        raise InputError(
            f"{next(iter(void.values())).removesuffix(AGAIN)}Reviewers have labelled such replies, "
            f"so they stay. Start a new run from this one: from={store.folder} out=FOLDER."
        )
    for key, body in unjudged(store.documents(_VERDICTS, name), void).items():
        yield document_row(_VERDICTS, name, key, {} if (*json.loads(key)[1:],) in failed else body)


def _covers(fault: Fault, call: Call, size: Size) -> bool:
    return (
        (fault.reasoning and all_reasoning(call.reply))
        or (fault.text is not None and size.usual > fault.text)
        or (fault.pictures is not None and size.pictures > fault.pictures)
    )


def _evident(store: Store, agent: str) -> Iterator[Fault]:
    """With no server to ask, only what no honest one could have counted."""
    servers, drops = defaultdict[object, Cuts](Cuts), Drops()
    finished = reasoned = 0
    marks: set[str] = set()
    for call, count in _counted(store, agent):
        marks.update(call.reply.details)
        finished += call.reply.finish == "stop"
        reasoned += all_reasoning(call.reply)
        if count.tokens:
            servers[call.reply.details.get("server")].add(call, count)
            drops.add(call, count)
    tops = [cuts.top for cuts in servers.values() if cuts.cut or "reused_cut" in marks]
    if tops:  # the highest count may date from after the context was raised
        yield Fault(said=_CUT, text=int(min(*tops, USUAL_CONTEXT) / MOST_PER_USUAL), pictures=0)
    if drops.dropped or "frames_lost" in marks:
        yield Fault(said=_DROPPED, pictures=0)
    if 2 * reasoned > finished:
        yield REASONING_ONLY


def _counted(store: Store, agent: str) -> Iterator[tuple[Call, Count]]:
    for episode in store.episode_hashes():
        calls = [c for c in store.calls(episode, agent).values() if c.edition != WITHDRAWN]
        digests = list({name for call in calls for name in call.messages})
        patient = Conversations()
        for name, message in zip(digests, store.messages(digests), strict=True):
            patient.learn(name, message)
        for call in sorted(calls, key=lambda call: (len(call.messages), call.key)):
            if call.messages:
                yield call, patient.add(call)
