"""Episodes as an environment: the caller plays the model, and gets a run's messages and marks."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import count, islice
from typing import Any, NamedTuple, NoReturn

from carepath._util.wording import some, suggest
from carepath.arms.base import Arm
from carepath.config.compose import parse_words
from carepath.config.schema import Config
from carepath.engine.episode import EpisodeLoop
from carepath.engine.plan import RunPlan, prepare, source_of
from carepath.engine.saved import configure
from carepath.engine.variants import variants_of
from carepath.errors import InputError
from carepath.models.baselines import Baseline
from carepath.models.cluster import Executor
from carepath.synth.recipe import Recipe
from carepath.training.rollout import Rollout, Stepper
from carepath.training.synthetic import Made, Sample, SyntheticPatients
from imaging import ImagingError

log = logging.getLogger("carepath")

_SYNTH = "synth."
_FOR_RUNS = {"model", "judge", "out", "reuse", "concurrency", "executor", "trials", "budget"}
_FOR_RUNS |= {"on_overflow", "probes", "episode", "task"}
_KEPT_PATIENTS, _KEPT_WITH_OWN_SCANS = 256, 16
_RESETS_KEPT_FOR = 8192  # a patient's hindsight check remembers the texts that it has seen
_MOST_SKIPPED = 100  # in a row, of endless patients


class _Caller(Baseline):
    """What a plan may assume of whoever calls `step`: it takes pictures, and has no tools."""

    accepts = frozenset({"image"})

    def choose(self, *_: object) -> NoReturn:
        raise NotImplementedError("An environment asks no model.")


class _Patient(NamedTuple):
    loop: EpisodeLoop
    skip_reason: str | None
    scans: object


class Environment:
    """Takes the `KEY=VALUE` words of a run, with one arm.

    In place of a cohort, `synth.KEY=VALUE` gives the patients of `carepath synth KEY=VALUE`,
    without end unless `synth.patients` is set.
    """

    def __init__(self, *overrides: str) -> None:
        self._words = overrides
        pairs = parse_words(_texts(overrides))
        own = [f"{key}={value}" for key, value in pairs.items() if not key.startswith(_SYNTH)]
        # The default cohort brings settings of its own, which a folder of synthetic patients lacks.
        config = _for_one_arm(configure(own if len(own) == len(pairs) else [*own, "cohort=folder"]))
        if idle := [key for key in pairs if key.partition(".")[0] in _FOR_RUNS]:
            log.warning("An environment has no use for %s.", some(idle))
        self._synthetic = _synthetic(pairs)
        try:
            self._plan = _plan(config, self._synthetic)
        except ImagingError as error:
            raise InputError(str(error)) from error
        self._stepper, self._resets = Stepper(self._plan), count()
        own_scans = self._synthetic and self._synthetic.recipe.scans
        self._kept = lru_cache(_KEPT_WITH_OWN_SCANS if own_scans else _KEPT_PATIENTS)(self._start)

    @cached_property
    def episodes(self) -> Iterable[str]:
        """The ids of the episodes that the arm applies to: a list, unless they never end."""
        if self._synthetic and self._synthetic.endless and not self._plan.config.limit:
            return _Endless(self)
        return list(self._ids())

    def reset(self, episode_id: str) -> Rollout:
        """A rollout at the episode's first turn, independent of all others."""
        if not isinstance(episode_id, str):
            raise InputError(f"reset takes an id from `episodes`, and {episode_id!r} is no text.")
        if next(self._resets) % _RESETS_KEPT_FOR == _RESETS_KEPT_FOR - 1:
            self._kept.cache_clear()
        self._stepper.check_process()
        loop, skip_reason, scans = self._kept(episode_id)
        if skip_reason:
            raise InputError(
                f"The arm {loop.arm.name} does not apply to {episode_id}: {skip_reason}. "
                "Choose one of `episodes`."
            )
        return Rollout(loop, self._stepper, scans)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process makes its own."""
        return type(self), self._words

    def _ids(self) -> Iterator[str]:
        plan, synthetic, skipped = self._plan, self._synthetic, 0
        [arm] = plan.arms
        skips = any(type(part).skip_reason is not Arm.skip_reason for part in arm.arms.values())
        most = _MOST_SKIPPED if synthetic and synthetic.endless else None
        served = False
        for name in islice(synthetic.ids(), plan.config.limit) if synthetic else plan.cohort.ids:
            if not (reason := self._kept(name).skip_reason if skips else None):
                served, skipped = True, 0
                yield name
            elif (skipped := skipped + 1) == most:
                break
        if not served or skipped == most:
            raise InputError(f"The arm {arm.name} applies to no patient: {reason}. Choose another.")

    def _start(self, episode_id: str) -> _Patient:
        cohort, synthetic = self._plan.cohort, self._synthetic
        if synthetic:
            made = synthetic.get(episode_id)
        else:
            made = Made(cohort[episode_id]) if episode_id in cohort else None
        if made is None:
            known = islice(synthetic.ids(), 100) if synthetic else cohort.ids
            raise InputError(f"There is no episode {episode_id!r}. {suggest(episode_id, known)}")
        [loop] = EpisodeLoop.start(self._plan, made.episode)
        return _Patient(loop, loop.skip_reason(), made.scans)


class _Endless:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def __iter__(self) -> Iterator[str]:
        return self._environment._ids()

    def __len__(self) -> NoReturn:
        """`list` and `sorted` ask this first, and so stop here before they fill the memory."""
        raise InputError(
            "These synthetic patients never end. Add synth.patients=N, or take some with "
            "itertools.islice."
        )


def _texts(words: Sequence[object]) -> list[str]:
    if odd := [word for word in words if not isinstance(word, str)]:
        raise InputError(
            f'Environment takes words such as "cohort.path=DIR", one by one, and not {odd[0]!r}.'
        )
    return list(map(str, words))


def _for_one_arm(config: Config) -> Config:
    """Without the keys that only a run has a use for. Refuses what needs a model of its own."""
    name, *others = config.arms or ["full"]
    if others:
        raise InputError(
            f"An environment plays one arm, and these are {len(others) + 1}. "
            f"Set 'arms=[{name}]', and make another environment for each of the others."
        )
    own = variants_of(config, [name])[name].config(config)
    refusals = (
        (config.aux, "aux models are called by a run alone. Remove aux.*"),
        (config.matching == "judge", "matching=judge needs a judge. Set matching=careful"),
        (own.vote > 1, "vote= samples a model. Remove it, and sample from `rollout.copy()`"),
        (own.send_as != "pictures", "messages hold text and pictures. Set send_as=pictures"),
    )
    for applies, reason in refusals:
        if applies:
            raise InputError(f"In an environment, {reason}.")
    idle = {"budget": None, "probes": False, "executor": Executor()}
    return config.model_copy(update=idle | {"arms": [name]})


def _synthetic(pairs: Mapping[str, str]) -> SyntheticPatients | None:
    keys = {key.removeprefix(_SYNTH): pairs[key] for key in pairs if key.startswith(_SYNTH)}
    if not keys:
        return None
    others = [k for k in pairs if k.partition(".")[0] == "cohort" and k != "cohort.split"]
    if others := others + [_SYNTH + key for key in keys if key in ("out", "corpus", "workers")]:
        raise InputError(f"synth.* makes patients as they are asked for. Remove {some(others)}.")
    chosen = Sample.build({"split": pairs.get("cohort.split")}, "cohort.")
    return SyntheticPatients(Recipe.build(keys, _SYNTH), chosen.split)


def _plan(config: Config, synthetic: SyntheticPatients | None) -> RunPlan:
    if synthetic:
        plan = _synthetic_plan(config, synthetic)
    elif parts := (source := source_of(config)).parts():
        [first, *_] = parts.values()
        raise InputError(f"This cohort is several runs. Choose one, such as {' '.join(first)}.")
    else:
        plan = prepare(config, source=source, model=_Caller())
    if plan.cohort.facts.rubric_tasks:
        raise InputError(
            "Only a judge can mark an open task, and these episodes have some with a "
            "rubric. Use episodes without them, such as synthetic ones without rubrics=true."
        )
    plan.check()
    return plan


def _synthetic_plan(config: Config, synthetic: SyntheticPatients) -> RunPlan:
    if (first := synthetic.get(next(synthetic.ids(), ""))) is None:
        raise InputError("synth.patients and cohort.split leave no patient. Ask for more.")
    whole = "which synth.* never holds. Write one with `carepath synth`, and set cohort.path=DIR."
    [variant] = variants_of(config, config.arms or ()).values()
    if variant.config(config).prompt.examples:
        raise InputError(f"prompt.examples come from a whole cohort, {whole}")
    plan = prepare(config, source=Sample.of(first), model=_Caller(), cache=synthetic.cache.path)
    if {"gold", "donor"} & set(plan.arms[0].uses):
        raise InputError(f"The arm {plan.arms[0].name} may read a whole cohort, {whole}")
    return plan
