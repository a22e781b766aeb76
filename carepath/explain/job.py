"""The pass that explains a stored run, and what must hold before its first call."""

import asyncio
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path

from pydantic import Field

from carepath._util.hashing import canonical
from carepath._util.settings import Settings
from carepath._util.wording import count, suggest
from carepath.answers.offering import recorded_form
from carepath.cohort.episode import Episode
from carepath.config.compose import parse_words
from carepath.config.inherit import word
from carepath.config.schema import Config
from carepath.engine import resume
from carepath.engine.driver import Pass, Session
from carepath.engine.episode import EpisodeLoop
from carepath.engine.plan import RunPlan, prepare
from carepath.engine.play import play
from carepath.engine.reuse import open_sources
from carepath.engine.saved import configure
from carepath.engine.vote import normal
from carepath.errors import CallError, ContextOverflow, InputError, StopRun
from carepath.explain.changes import Change, Subject
from carepath.explain.search import Outcome, Search
from carepath.models.base import Model
from carepath.models.in_memory import weights_in
from carepath.models.local.base import LocalModel
from carepath.report.outputs import write_run
from carepath.request import Reply, Usage
from carepath.scoring import causes
from carepath.scoring.causes import Explained, Place, basis_of, explained_in, twins_of
from carepath.scoring.matching import short_parts
from carepath.scoring.results import EpisodeResult, Results, TaskResult, marked
from carepath.scoring.summary import Summary
from carepath.serving.billing import billed
from carepath.serving.faults import withdraw
from carepath.store.folder import refuse_to_overwrite, run_folder, writing
from carepath.store.manifest import Service
from carepath.store.records import MODEL, document_row, meta_rows
from carepath.store.store import DifferentRun, Store

log = logging.getLogger("carepath")

_RUN_KEYS = ("concurrency", "budget", "allow_hosts", "config_dir", "reuse", "embedder")
_COMPONENTS = ("model", "cohort", "aux", "arm", "arms", "judge", "executor")
"""For what `from=` never inherits, and for files that have moved."""


class Scope(Settings):
    """Which answers are explained, and with how many calls."""

    arm: str | None = Field(default=None, description="Only this arm is explained.")
    episode: str | None = Field(default=None, description="Only this patient is explained.")
    task: str | None = Field(default=None, description="Only this task is explained.")
    all: bool = Field(default=False, description="Right answers are explained too.")
    calls: int = Field(default=32, ge=1, description="One answer may take this many calls.")


def explain(
    run: str | os.PathLike[str], *words: str, model: Model | None = None
) -> tuple[Summary, bool]:
    """The run's summary, and whether every chosen answer was explained. Takes the command's words.

    `model` is for a run whose model was an instance.
    """
    folder, given = run_folder(run), parse_words(words)
    scope = Scope.build({key: given.pop(key) for key in Scope.model_fields if key in given})
    for key in given:
        if key.partition(".")[0] not in (*_RUN_KEYS, *_COMPONENTS):
            hint = suggest(key, [*Scope.model_fields, *_RUN_KEYS])
            raise InputError(f"{key} is not a setting of `explain`. {hint}")
    with writing(folder) as store:
        if store.meta(causes.NAME) is None:
            refuse_to_overwrite(folder, causes.FILE)
            if "reuse" not in given:
                _refuse_to_pay_twice(store)
        plan = _plan(store, [f"{key}={value}" for key, value in given.items()], model)
        withdraw(store)
        job = Explaining(plan, Results(store), scope)
        with open_sources(plan.config, folder) as sources, _lost_apart(store):
            if any(source.private for source in sources) and not store.private:
                raise InputError("reuse= names a clinical run, and this one is not. Leave it out.")
            store.sources = sources
            try:
                play([job], plan, store)
            except StopRun as stop:
                log.error("%s", stop)
        for reason, number in job.failures.most_common(3):
            log.error("%s not explained, since a call failed: %s", count(number, "answer"), reason)
        return write_run(store), job.done == job.total


def _plan(store: Store, words: Sequence[str], model: Model | None) -> RunPlan:
    """The run's own, once it is sure that nothing which shapes a request or a reply differs."""
    manifest = store.manifest()
    if manifest.model.backend in ("human", "replay"):
        raise _cannot_ask(store.folder)
    if model is not None:
        model._held_weights = weights_in(model)
    config: Config = configure([f"from={store.folder}", *words], model)
    as_played = {"extraction": manifest.requests.settings["extraction"], "judge": None}
    plan = prepare(config.model_copy(update=as_played | {"matching": manifest.matching}))
    if not plan.model.shares_replies:
        raise _cannot_ask(store.folder)
    if [arm.name for arm in plan.arms] != manifest.scored_arms:
        arms = ",".join(manifest.scored_arms)
        raise InputError(f"The run has 'arms=[{arms}]'. To explain one of them, give arm=NAME.")
    if plan.model.prices != manifest.model.prices:
        raise InputError(
            "`explain` counts at the run's own prices. To set them, which makes no call: "
            f"carepath run from={store.folder} out={store.folder} model.prices.input=N "
            "model.prices.output=N"
        )
    plan.check()
    try:
        resume.confirm(store, plan)
    except DifferentRun as error:
        raise InputError(
            f"{error}\nOnly the run's own model and cohort can explain it. Add any setting that "
            "was not inherited, or restore what has changed."
        ) from error
    return plan


def _refuse_to_pay_twice(store: Store) -> None:
    """A run may be a stranger's, so it is the user who says which other folders are read."""
    sources = map(Path, store.manifest().config.get("reuse", ()))
    held = [str(path) for path in sources if (path / causes.FILE).is_file()]
    if held and any(call.reused for call in store.all_calls()):
        raise InputError(
            f"{store.folder} has replies from a run that is explained already. So as not to pay "
            f"for the same requests again, add:\n  {word('reuse', held)}\n"
            "To ask afresh, add 'reuse=[]'."
        )


def _may_sample(model: Model) -> bool:
    """Without a temperature a local model is greedy, and nothing is known of any other."""
    temperature = getattr(model, "temperature", None)
    return not isinstance(model, LocalModel) if temperature is None else bool(temperature)


def _cannot_ask(folder: Path) -> InputError:
    return InputError(
        f"{folder} holds a person's answers or recorded replies, so there is no model to ask "
        "again. Explain a run of a live model."
    )


@contextmanager
def _lost_apart(store: Store) -> Iterator[None]:
    """A request that is billed and leaves no reply goes on the model's one account. Note ours."""

    def lost() -> list[int]:
        service = store.manifest().services.get(MODEL, Service())
        return [service.lost_replies, *astuple(service.lost_usage)]

    before = lost()
    ours = store.meta(causes.NAME) or [0] * len(before)
    store.write(meta_rows({causes.NAME: ours}))
    try:
        yield
    finally:
        ours = [own + now - then for own, now, then in zip(ours, lost(), before, strict=True)]
        store.write(meta_rows({causes.NAME: ours}))


class Explaining(Pass):
    """Its results are documents, since a finding rests on many turns."""

    name, label = causes.NAME, "Explaining"

    def __init__(self, plan: RunPlan, results: Results, scope: Scope) -> None:
        self._plan, self._results, self._scope = plan, results, scope
        self.failures = Counter[str]()
        self.total = 0
        tasks, passed, tokens = set[str](), Counter[str](), Counter[str]()
        self._patients: set[str] = set()
        for patient in results.episodes():
            tasks.update(task.id for task in patient.episode.tasks)
            for result in self._chosen(patient, passed).values():
                self.total += 1
                self._patients.add(patient.episode.id)
                tokens.update(vars(billed(patient.calls[result.calls[-1]].reply)))
        known = {"arm": results.arms, "episode": plan.cohort.ids, "task": sorted(tasks)}
        for key, names in known.items():
            if (name := getattr(scope, key)) is not None and name not in names:
                raise InputError(f"The run has no {key} {name!r}. {suggest(name, names)}")
        for reason, number in passed.items():
            log.warning("Passed over %s: %s.", count(number, "answer"), reason)
        log.info("%s", self._estimate(tokens))

    def _estimate(self, tokens: Counter[str]) -> str:
        if not self.total:
            return "There is no answer left to explain."
        each = self._scope.calls
        said = f"Explaining {count(self.total, 'answer')} takes at most "
        said += count(self.total * each, "call")
        usage = Usage(tokens["input"] * each, tokens["output"] * each)
        if usage.input:
            said += f": at the size of the run's own, {usage.input + usage.output:,} tokens"
        if prices := self._plan.model.prices:
            said += f", which cost {prices.cost(usage):.4g}"
        return f"{said}."

    def _chosen(self, patient: EpisodeResult, passed: Counter[str]) -> dict[Place, TaskResult]:
        """Without those that are done. A search that ran out of calls may go on with more."""
        scope, chosen = self._scope, {}
        if scope.episode not in (None, patient.episode.id):
            return {}
        known = explained_in(patient, self._results)
        for (arm, trial), tasks in patient.tasks.items():
            for each in tasks if scope.arm in (None, arm) else ():
                old = known.get(place := (arm, trial, each.task.id))
                if scope.task not in (None, each.task.id) or (each.correct and not scope.all):
                    continue
                if reason := self._obstacle(each, patient):
                    passed[reason] += 1
                elif not old or (old.finding.out_of_calls and old.finding.calls < scope.calls):
                    chosen[place] = each
        return chosen

    def _obstacle(self, result: TaskResult, patient: EpisodeResult) -> str | None:
        task = result.task
        if task.rubric or (self._results.matching == "judge" and any(short_parts(task))):
            return "each changed reply would need a judge"
        if result.missing or result.status == "overflow":
            return "the model gave no reply"
        steps = [patient.calls[key].purpose.kind for key in result.calls]
        asked = patient.calls[result.calls[-1]] if steps else None
        if not asked or "agent" in steps or steps[-1] != "answer" or asked.agent != MODEL:
            return "the arm does its own asking, so there is no one request to change"
        return None

    async def work(self, episode: Episode, session: Session) -> None:
        if episode.id not in self._patients:
            return
        patient = await asyncio.to_thread(self._results.of, episode)
        chosen = await asyncio.to_thread(self._chosen, patient, Counter())
        loops = EpisodeLoop.start(self._plan, episode, self._results.trials)
        await session.together(self._replay(loop, patient, chosen, session) for loop in loops)

    async def _replay(
        self,
        loop: EpisodeLoop,
        patient: EpisodeResult,
        chosen: dict[Place, TaskResult],
        session: Session,
    ) -> None:
        """The loop takes the run's own replies, so every earlier answer stays as it was."""
        for result in patient.tasks.get((loop.arm.name, loop.trial), ()):
            place = loop.arm.name, loop.trial, result.task.id
            if place in chosen and (turn := loop.next_turn()):
                try:
                    subject = await Subject.rebuilt(loop, turn, result, session)
                    found = await self._explain(subject, result, patient, session)
                except CallError as error:
                    self.failures[str(error)] += 1
                else:
                    key = canonical(place)
                    session.note(document_row(self.name, turn.episode, key, found.data()))
                    self.done += 1
                session.advance()
            loop.take(None if result.status == "overflow" else result.reply)

    async def _explain(
        self, subject: Subject, result: TaskResult, patient: EpisodeResult, session: Session
    ) -> Explained:
        results, task, arm = self._results, result.task, subject.loop.arm

        def outcome(reply: Reply, calls: Sequence[str]) -> Outcome:
            read = marked(task, reply, result.record, results.policy, results.matching)
            form = recorded_form(task.form, result.record)
            said = normal(read.answer, form.own or form, task.question or "")
            return Outcome(read.correct, canonical(said), calls)

        async def ask(change: Change, repeat: int) -> Outcome | None:
            try:
                return outcome(*await subject.ask(change, repeat, session))
            except ContextOverflow:
                return None

        same = [result, *twins_of(patient, arm.name, result)]
        own, *twins = (outcome(x.reply, x.calls) for x in same if x.reply)
        sampled = _may_sample(self._plan.model_in(arm))
        search = Search(subject, ask, own, task.needs, self._scope.calls, sampled)
        return Explained(
            finding=await search.finding(twins),
            proofs=search.proofs,
            basis=basis_of(patient, arm.name, result, results),
            arms=results.arms if subject.withholds_scans and not result.correct else None,
        )
