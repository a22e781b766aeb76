"""The driver's job in a run: a patient's arms side by side, and each task's outcome stored."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import replace

from carepath._util.copying import drawing
from carepath.arms.turn import Turn
from carepath.cohort.episode import Episode
from carepath.engine.driver import Job, Session
from carepath.engine.episode import EpisodeLoop
from carepath.engine.plan import RunPlan
from carepath.errors import CallError, ContextOverflow
from carepath.request import Reply, Request
from carepath.store.records import Call, TurnRecord
from carepath.store.store import Store

log = logging.getLogger("carepath")

_OVERFLOW_HINT = "To finish the run with such tasks counted wrong, add on_overflow=wrong."


def playing(plan: RunPlan, store: Store, trials: int) -> Job:
    total = plan.cohort.facts.tasks * trials * len(plan.arms)
    done = sum(store.settled(arm.name) for arm in plan.arms)
    if done:
        log.info("Resuming %s: %d of %d tasks are done.", store.folder, done, total)

    probes = None
    if plan.config.probes:
        from carepath.engine.probes import Probes  # which loads Pillow and the controls

        probes = Probes(plan, _ask)
    total += probes.patients * trials * len(plan.arms) if probes else 0

    in_order = asyncio.Lock()  # so that the first patient need not share the disk with the rest

    async def work(episode: Episode, session: Session) -> None:
        if episode.id in plan.hashes.unread:
            async with in_order:
                for row in await drawing(lambda: plan.hashes.read(episode.id)):
                    session.note(row)
        earlier = await asyncio.to_thread(store.turns, episode.id) if done else {}
        loops = EpisodeLoop.start(plan, episode, trials)
        await session.together(_play(loop, session, earlier) for loop in loops)
        if probes:
            await probes.play(loops, session)

    aux = {name: (model, plan.aux_workload(name)) for name, model in plan.aux.items()}
    return Job(work, "Playing", total, done, aux=aux)


async def _play(
    loop: EpisodeLoop, session: Session, earlier: Mapping[tuple[str, int, str], TurnRecord]
) -> None:
    """Play every task that has no stored reply, one that overflowed included."""
    skip_reason = loop.skip_reason()
    outcomes: dict[str, TurnRecord] = {}
    while turn := loop.next_turn():
        place = loop.arm.name, loop.trial, turn.question.id
        before = earlier.get(place)
        reply = before.answer(session.stored) if before else None
        if skip_reason or reply is None:
            outcome = TurnRecord(turn.episode, *place, "excused", reason=skip_reason)
            if not skip_reason:
                if task := loop.waits_for(turn.question):
                    state = outcomes[task].state
                    outcome = replace(outcome, state=state, reason=f"waits for task {task}")
                else:
                    outcome, reply = await _ask(loop, turn, session)
            outcomes[outcome.task] = outcome
            session.note(outcome.row())
            if before is None or before.state == "failed":
                session.advance()
        loop.take(reply)


async def _ask(loop: EpisodeLoop, turn: Turn, session: Session) -> tuple[TurnRecord, Reply | None]:
    made: list[tuple[Request, Call]] = []

    async def send(request: Request) -> Reply:
        made.append((request, call := await session.call(request)))
        return call.reply

    place = turn.episode, loop.arm.name, loop.trial, turn.question.id
    try:
        reply, evidence, requests = await loop.answer(turn, send)
    except CallError as error:
        failed = TurnRecord(*place, "failed", [call.key for _, call in made], reason=str(error))
        if not isinstance(error, ContextOverflow):
            return failed, None
        if loop.plan.config.on_overflow == "wrong":
            return replace(failed, state="overflow"), None
        return replace(failed, reason=f"{str(error).rstrip('. ')}. {_OVERFLOW_HINT}"), None
    by_request = {id(request): call for request, call in made}
    calls = [by_request[id(request)] for request in requests]
    own = None if calls and calls[-1].reply is reply else reply
    keys = [call.key for call in calls]
    return TurnRecord(*place, "done", keys, evidence, turn.record, reply=own), reply
