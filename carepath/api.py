"""CarePath from Python: `run` plays, scores and reports; `open_run` reads a stored run."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from carepath.config.schema import Config
from carepath.engine import resume
from carepath.engine.default_folder import default_folder
from carepath.engine.driver import Pass
from carepath.engine.loop import sigterm
from carepath.engine.plan import RunPlan, prepare, source_of
from carepath.engine.play import Playing, play
from carepath.engine.reuse import open_sources
from carepath.engine.saved import configure, save, way_on
from carepath.errors import InputError, StopRun
from carepath.judging.grading import grade
from carepath.judging.judge import Judge, judge_of
from carepath.judging.judge import enter as enter_judge
from carepath.models.base import Model
from carepath.models.in_memory import weights_in
from carepath.report.outputs import folder_names, run_folders, write_parts, write_run
from carepath.scoring.comparison import comparison_of, contest_of
from carepath.scoring.confidence import source_of_confidence
from carepath.scoring.results import Results
from carepath.scoring.rows import detailed_rows
from carepath.scoring.summary import Summary, summary_of
from carepath.serving.faults import withdraw
from carepath.store.folder import run_folder, writing
from carepath.store.store import DifferentRun, Store
from imaging import ImagingError

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger("carepath")


@dataclass(frozen=True)
class Run:
    path: Path
    summary: dict[str, Any] = field(repr=False)
    """What `summary.json` holds."""

    @property
    def complete(self) -> bool:
        return bool(self.summary["complete"])

    @cached_property
    def answers(self) -> "DataFrame":
        """The rows of `answers.jsonl`, with each task's question, gold, tokens and reasoning.

        `correct` is NA where a result is missing.
        """
        from pandas import DataFrame

        with Store(self.path) as store:
            results = Results(store)
            rows = [
                {key: _storable(value) for key, value in row.items()}
                for result in results.episodes()
                for row in detailed_rows(result, source_of_confidence(results))
            ]
        return DataFrame(rows).astype({"correct": "boolean"}).assign(complete=self.complete)

    @cached_property
    def metrics(self) -> "DataFrame":
        """A row for each arm and metric, with its counts, interval and baseline."""
        from pandas import DataFrame

        return DataFrame(
            {"arm": arm, "metric": prefix + name} | figures
            for arm, scored in self.summary["arms"].items()
            for key, prefix in (("metrics", ""), ("unflagged", "unflagged."))
            for name, figures in scored.get(key, {}).items()
        ).assign(complete=self.complete)

    @cached_property
    def contrasts(self) -> "DataFrame":
        """A row for each metric of each arm against the first."""
        from pandas import DataFrame

        return DataFrame(self.summary["contrasts"]).assign(complete=self.complete)


def _storable(value: object) -> object:
    """A reply may end in half a surrogate pair, which pandas' text columns cannot hold."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


@dataclass(frozen=True)
class Runs:
    """Several runs as one. Each frame is a `Run`'s, after a column `run`."""

    runs: Mapping[str, Run]
    """By the shortest endings of their paths that tell them apart."""

    @cached_property
    def answers(self) -> "DataFrame":
        return self._joined("answers")

    @cached_property
    def metrics(self) -> "DataFrame":
        return self._joined("metrics")

    @cached_property
    def contrasts(self) -> "DataFrame":
        return self._joined("contrasts")

    def _joined(self, frame: str) -> "DataFrame":
        from pandas import concat

        frames: dict[str, DataFrame] = {
            label: getattr(each, frame) for label, each in self.runs.items()
        }
        return concat(frames, names=["run"]).reset_index("run").reset_index(drop=True)


def open_runs(*paths: Run | str | os.PathLike[str]) -> Runs:
    """As `open_run`. A folder of runs, such as a sweep's, stands for them all."""
    return Runs({label: open_run(folder) for label, folder in _labelled(paths).items()})


def compare(
    *runs: Run | str | os.PathLike[str], arm: str | None = None, overlap: bool = False
) -> "DataFrame":
    """As `carepath compare`: a row for each metric of each run against the first, with its rank."""
    from pandas import DataFrame

    if len(folders := _labelled(runs)) < 2:
        raise InputError("compare needs two runs or more. The first is the reference.")
    with ExitStack() as stack:
        results = {label: Results(stack.enter_context(Store(f))) for label, f in folders.items()}
        found = comparison_of(contest_of(results, arm=arm, overlap=overlap))
    for note in found.notes:
        log.info("%s", note)
    deciding = [each for each in found.mean_contrasts if each.metric == found.metric]
    frame = DataFrame(each.data() for each in (*found.contrasts, *deciding)).rename(
        columns={"arm": "run"}
    )
    frame = frame[frame["against"] == next(iter(folders))].reset_index(drop=True)
    ranks = {each.run: each.rank for each in found.ranking}
    return frame.assign(rank=frame["run"].map(ranks), complete=found.complete)


def _labelled(runs: Sequence[Run | str | os.PathLike[str]]) -> dict[str, Path]:
    folders = run_folders(os.fspath(each.path if isinstance(each, Run) else each) for each in runs)
    if not folders:
        raise InputError("Name at least one run folder.")
    return dict(zip(folder_names(folders), folders, strict=True))


def open_run(path: str | os.PathLike[str]) -> Run:
    """Score a run folder from its store. No model is needed and nothing is written."""
    folder = run_folder(path)
    with Store(folder) as store:
        return Run(folder, summary_of(Results(store)).data())


def run(*overrides: str, model: Model | None = None) -> Run | dict[str, Run]:
    """Do what `carepath run` does with the same `KEY=VALUE` words, without printing the tables.

    `model` takes the place of `model=NAME`. Failed calls give a run that is not `complete`; the
    same call again resumes it. A cohort of several parts gives its runs by name.
    """
    if model is not None:
        if not isinstance(model, Model):
            raise InputError(
                "model= takes an instance of carepath.Model. Wrap a loaded network with "
                'carepath.from_transformers(model, processor), or name a back end: "model=NAME".'
            )
        model._held_weights = weights_in(model)
    finished = run_all(overrides, model)
    runs = {name: Run(folder, summary.data()) for name, (folder, summary) in finished.items()}
    return runs.get("", runs)


def run_all(
    overrides: Sequence[str], model: Model | None = None
) -> dict[str, tuple[Path, Summary]]:
    """The folder and summary of each of a cohort's parts, or of the one run, under no name."""
    configs = configs_of(overrides, model)
    if None in configs:
        return {"": _run_one(configs[None], overrides)}
    runs: dict[str, tuple[Path, Summary]] = {}
    sigterm.clear()
    for name, config in configs.items():
        if sigterm.is_set():
            raise StopRun(f"{name} and any later parts have not started. The same command resumes.")
        runs[str(name)] = _run_one(config, None)
    if out := next(iter(configs.values())).out:
        write_parts({name: summary for name, (_, summary) in runs.items()}, out.parent)
    return runs


def configs_of(overrides: Sequence[str], model: Model | None = None) -> dict[str | None, Config]:
    """The one config, under None, or those of a cohort's parts."""
    config = configure(overrides, model)
    parts: dict[str | None, Config] = {}
    for name, words in source_of(config).parts().items():
        out = [f"out={config.out / name}"] if config.out else []
        parts[name] = configure([*overrides, *words, *out], model)
    return parts or {None: config}


def _run_one(config: Config, words: Sequence[str] | None) -> tuple[Path, Summary]:
    """`words` are those that ask for just this run."""
    for key in ("episode", "task"):
        if getattr(config, key) is not None:
            raise InputError(f"{key}= is for `show`. To run some patients, use 'cohort.ids=[a,b]'.")
    try:
        plan = prepare(config)
        plan.check()
        judge = judge_of(config, plan.cohort, plan.agents)
        folder = config.out or default_folder(config, plan.source, plan.model)
        with open_sources(config, folder) as sources:
            private = plan.private or any(source.private for source in sources)
            with writing(folder, create=True, private=private) as store:
                store.sources, plan = sources, resume.as_begun(store, plan)
                try:
                    return folder, _play(plan, judge, store)
                except DifferentRun as error:
                    hint = way_on(store, plan, words, error.differences)
                    raise InputError(f"{error}\n{hint}") from error
    except ImagingError as error:
        raise InputError(str(error)) from error


def _play(plan: RunPlan, judge: Judge | None, store: Store) -> Summary:
    manifest = resume.enter(store, plan)
    save(store, plan, manifest)
    if judge:
        enter_judge(store, judge)
    withdraw(store)
    before = store.calls_made()
    passes: list[Pass] = [Playing(plan, store, manifest.trials)]
    if manifest.probes:
        from carepath.engine.probes import Probes  # which loads Pillow and the controls

        passes.append(Probes(plan, manifest.trials))
    try:
        play(passes, plan, store)
    except StopRun as reason:
        log.error("%s", reason)
    else:
        if judge:
            grade(store, judge)
    resume.note_versions(store)
    summary = write_run(store)
    if summary.complete and store.has_calls() and store.calls_made() == before:
        log.info("No call was made: these results are the stored ones.")
    return summary
