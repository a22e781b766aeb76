"""Everything that a run needs, built from the config and checked before any call."""

import logging
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path

from carepath._util.extras import require
from carepath._util.hosts import check_hosts
from carepath._util.resources import cache_folder
from carepath._util.settings import unquote
from carepath._util.tokens import estimate_tokens
from carepath.arms.base import Arm, RunContext
from carepath.arms.corpus.arm import WholeRecord
from carepath.arms.layout import messages_of
from carepath.arms.turn import Turn
from carepath.cohort.cohort import Cohort, load_cohort
from carepath.cohort.episode import Episode
from carepath.cohort.probes import is_probe
from carepath.cohort.source import CohortSource, Target
from carepath.confidence.stated import asking
from carepath.confidence.tokens import LOGPROBS
from carepath.config import components
from carepath.config.schema import Config
from carepath.cutoff import Question, views_of
from carepath.engine.aux_models import about, agents_of, aux_models
from carepath.engine.confidence import check_confidence
from carepath.engine.examples import Examples, split_cohort
from carepath.engine.hashes import EpisodeHashes
from carepath.engine.loop import run_async
from carepath.engine.sizes import CohortSizes, sizes_of
from carepath.engine.throttle import check_prices
from carepath.engine.variants import PlannedArm, Variant, playable, variants_of
from carepath.errors import InputError
from carepath.flags.review import Review
from carepath.models.base import Model, RequestSize, Workload
from carepath.models.hosted.base import Hosted
from carepath.models.local.base import LocalModel
from carepath.models.local.sharing import Tenant
from carepath.models.replay import Replay
from carepath.request import Message
from imaging import Picture, Presentation, Renderer

log = logging.getLogger("carepath")


@dataclass(frozen=True)
class RunPlan:
    config: Config
    source: CohortSource
    cohort: Cohort
    renderer: Renderer
    model: Model
    arms: tuple[PlannedArm, ...]
    review: Review
    aux: Mapping[str, Model] = field(default_factory=dict)
    examples: Mapping[str, Examples] = field(default_factory=dict)
    """By arm."""
    _sizes: dict[Presentation, CohortSizes] = field(default_factory=dict)

    @property
    def private(self) -> bool:
        return bool(self.cohort.facts.clinical)

    @property
    def agents(self) -> dict[str, Model]:
        return agents_of(self.model, self.aux)

    @property
    def presentations(self) -> list[Presentation]:
        """Those in which some arm shows scans, or else the run's own."""
        shown = dict.fromkeys(arm.presentation for arm in self.arms if arm.pictures_go_to)
        return list(shown) or [self.config.presentation]

    @property
    def sizes(self) -> CohortSizes:
        """Of the record, by the run's own keys."""
        return self._sizes_by(self.config)

    @cached_property
    def hashes(self) -> EpisodeHashes:
        return EpisodeHashes(self.cohort, self.renderer, self.sizes.hashes)

    def sizes_in(self, arm: PlannedArm) -> CohortSizes:
        """By the arm's keys, with its prompt and examples, for one sample."""
        own, tasks, text = self._sizes_by(arm.config), self.cohort.facts.tasks, self.added_text(arm)
        each = RequestSize()
        if (examples := self.examples.get(arm.name)) and arm.shows_pictures:
            each = examples.sizes.most_pictures
            own = replace(
                own,
                longest_side=max(own.longest_side, examples.sizes.longest_side),
                largest_picture=max(own.largest_picture, examples.sizes.largest_picture),
            )
        fullest = own.most_pictures.pictures + each.pictures * arm.config.prompt.examples
        fullest = min(fullest, max(own.most_pictures.pictures, self.config.max_pictures or fullest))
        return replace(
            own,
            most_pictures=replace(own.most_pictures, pictures=fullest),
            most_text=replace(own.most_text, text_tokens=own.most_text.text_tokens + text),
            pictures=min(own.pictures * (1 + arm.config.prompt.examples), fullest * tasks),
            text_tokens=own.text_tokens + text * tasks,
        )

    def added_text(self, arm: PlannedArm) -> int:
        """About how many tokens the arm's `prompt.*` and references add to a long request."""
        prompt, facts = arm.config.prompt, self.cohort.facts
        questions = facts.tasks // facts.episodes + prompt.examples
        text = (
            estimate_tokens(prompt.system or "") + estimate_tokens(prompt.suffix or "") * questions
        )
        text += sum(p.reference_tokens for p in arm.consulting if isinstance(p, WholeRecord))
        examples = self.examples.get(arm.name)
        return text + (examples.most_text if examples else 0)

    def model_in(self, arm: PlannedArm) -> Model:
        return self.model.tuned(arm.model_settings)

    @cached_property
    def workload(self) -> Workload:
        """The most that any arm asks of the model under test."""
        return self._workload(self.model, None)

    def aux_workload(self, name: str) -> Workload:
        return self._workload(self.aux[name], name)

    def turns(self, episode: Episode) -> list[Turn]:
        """Each task's turn, before any history or arm."""
        config, presentation = self.config, self.config.presentation
        return [
            Turn(
                view.episode,
                view.question,
                view.entries,
                presentation=presentation,
                max_pictures=config.max_pictures,
                picture_label=self.cohort.findings.picture_label,
                seed=config.seed,
            )
            for view in views_of(episode, self.renderer)
        ]

    async def prompted(
        self, arm: PlannedArm, messages: tuple[Message, ...], question: Question
    ) -> tuple[Message, ...]:
        """The arm's messages after its system message and its examples."""
        messages = asking(messages) if arm.asks_confidence(question) else messages
        system, examples = arm.config.prompt.system, self.examples.get(arm.name)
        examples = None if is_probe(question.id) else examples
        if not (system or examples):
            return messages
        texts = filter(None, [system, *(m.text for m in messages if m.role == "system")])
        opening = [Message("system", (text,))] if (text := "\n\n".join(texts)) else []
        chat = [message for message in messages if message.role != "system"]
        return (
            *opening,
            *(await examples.before(chat, question, self.turns) if examples else chat),
        )

    def check(self) -> None:
        """Whatever can be known to fail before the first call."""
        if (lacking := self.cohort.findings.replay_only) and not isinstance(self.model, Replay):
            raise InputError(lacking)
        if self.config.probes and (
            isinstance(self.model, Replay) or "image" not in self.model.accepts
        ):
            raise InputError("Probes need a live model that takes pictures. Add probes=false.")
        self.review.check()
        if self.private:
            urls = [url for model in self.agents.values() for url in model.endpoints()]
            urls += (url for arm in self.arms for a in arm.arms.values() for url in a.endpoints())
            check_hosts(urls, self.config.allow_hosts)
        if not self.config.judge:  # else its prices count too, once it is built
            check_prices(self.config.budget, self.agents)
        if self.config.executor.name == "ray":
            if not self.model.shares_replies:
                raise InputError("Replayed and human answers need no workers. Remove executor=ray.")
            require("ray", {"ray": "ray"})
        check_confidence(self.config, self.model, self.arms)
        consulting = [part for arm in self.arms for part in arm.consulting]
        for episode in self.cohort if consulting else ():
            for part, task in product(consulting, episode.tasks):  # its editions may be unknown
                part.day_of(episode.id, task.cutoff)
        self.check_media(self.workload.media)
        for arm in self.arms:
            for aux in arm.pictures_go_to:
                self.sizes_in(arm).check_clips((self.aux[aux] if aux else self.model).accepts)
        self.model.check(self.workload)
        for arm in (arm for arm in self.arms if arm.model_settings.keys() - {LOGPROBS}):
            self.model_in(arm).check(self.workload)
        for name, model in self.aux.items():
            self.check_media((workload := self.aux_workload(name)).media, name)
            with about(f"aux.{name}"):
                model.check(workload)

    def check_media(self, kinds: Set[str], aux: str | None = None) -> None:
        accepts = self.aux[aux].accepts if aux else self.model.accepts
        if refused := sorted(kinds - accepts):
            taken = " or ".join(["text", *sorted(accepts)])
            keys = " or ".join(
                f"send_as={'pictures' if k == 'image' else k}" for k in sorted(accepts)
            )
            raise InputError(
                f"This run would send parts of the kind {refused[0]}, and "
                f"{f'aux.{aux}' if aux else 'the model'} takes only {taken}. "
                f"{f'Set {keys}, choose' if keys else 'Choose'} another model, or an arm that "
                "sends none: 'arms=[no_images]'."
            )

    def _sizes_by(self, config: Config) -> CohortSizes:
        if (presentation := config.presentation) not in self._sizes:
            self._sizes[presentation] = sizes_of(self.cohort, self.renderer, config)
        return self._sizes[presentation]

    def _workload(self, model: Model, aux: str | None) -> Workload:
        sizes = {arm: self.sizes_in(arm) for arm in self.arms}
        showing = {
            arm: of
            for arm, of in sizes.items()
            if aux in arm.pictures_go_to and of.most_pictures.pictures
        }
        planned, possible = [RequestSize()], [RequestSize()]
        for arm, of in showing.items():
            if (most := arm.picture_ceiling(of.per_scan)) is None:
                planned.append(of.most_pictures)
            else:
                most += of.most_pictures.pictures if arm.name in self.examples else 0
                most = min(most, self.config.max_pictures or most)
                possible.append(replace(of.most_pictures, pictures=most))
        clip = max(size.clip for size in planned + possible)
        return Workload(
            cohort=self.cohort,
            concurrency=self.config.concurrency or model.default_concurrency,
            seed=self.config.seed,
            most_pictures=replace(max(planned + possible, key=_pictures), clip=clip),
            planned_pictures=replace(
                max(planned, key=_pictures), clip=max(s.clip for s in planned)
            ),
            media=frozenset(arm.presentation.kind for arm in showing),
            most_text=max((of.most_text for of in sizes.values()), key=lambda s: s.text_tokens),
            longest_side=max((of.longest_side for of in showing.values()), default=0),
            largest_picture=max((of.largest_picture for of in showing.values()), default=0),
            heaviest=lambda: self._heaviest(showing or sizes),
            neighbours=lambda: self._neighbours(model),
            arms={arm.name: arm.uses for arm in self.arms},
            trials=self.config.trials,
            matching=self.config.matching,
        )

    def _neighbours(self, model: Model) -> list[Tenant]:
        if not isinstance(model, LocalModel):
            return []
        local = (m for m in (self.model, *self.aux.values()) if isinstance(m, LocalModel))
        found = [m.tenant() for m in local if m is not model and m.devices & model.devices]
        parts = (part for arm in self.arms for part in arm.arms.values())
        shared = {name: each for part in parts for name, each in part.tenants().items()}
        return found + [each for each in shared.values() if each.devices & model.devices]

    def _heaviest(self, sizes: Mapping[PlannedArm, CohortSizes]) -> list[Picture]:
        arm = max(sizes, key=lambda arm: sizes[arm].most_pixels.pixels)
        size = sizes[arm].most_pixels
        turn = next(t for t in self.turns(self.cohort[size.episode]) if t.question.id == size.task)
        return run_async(messages_of(arm.own_turn(turn)))[-1].pictures


def _pictures(size: RequestSize) -> int:
    return size.pictures


def source_of(config: Config) -> CohortSource:
    source = components.build(config.cohort, CohortSource, "cohort", config.config_dir)  # type: ignore[type-abstract]
    kind = components.class_of(config.model, Model, "model", config.config_dir)  # type: ignore[type-abstract]
    name = unquote(str(config.model.get("name") or "")) or None
    return source.for_target(Target(name, issubclass(kind, Hosted), config.max_pictures))


def model_of(config: Config, source: CohortSource) -> Model:
    return components.build(config.model, Model, "model", config.config_dir, source.generation())  # type: ignore[type-abstract]


def prepare(
    config: Config,
    *,
    source: CohortSource | None = None,
    model: Model | None = None,
    cache: Path | None = None,
) -> RunPlan:
    """`source` and `model` stand in for the config's, and `cache` for the user's own pictures."""
    source = source or source_of(config)
    model, aux = model or model_of(config, source), aux_models(config)
    variants = variants_of(config, config.arms or ["full", "no_images"])
    variants, left_out = playable(variants, config, model)
    if any(variant.config(config).prompt.examples for variant in variants.values()):
        cohort, dev = split_cohort(source, config.limit)
    else:
        cohort, dev = load_cohort(source, limit=config.limit), None
    clinical = bool(cohort.facts.clinical)
    renderer = Renderer(
        cache or cache_folder() / "imaging", private=clinical, encoding=source.encoding
    )
    review = Review.of(cohort, source, renderer, config.presentation)
    cohort, dev = (
        review.cohort,
        dev and Review.of(dev, source, renderer, config.presentation).cohort,
    )
    cohort.findings.notes += left_out
    for warning in (*left_out, *cohort.findings.warnings[:20]):
        log.warning("%s", warning)
    if more := cohort.findings.warnings[20:]:
        log.warning("%d more warnings; `carepath check` lists them.", len(more))
    if not config.arms and not (cohort.facts.scans and model.shares_replies):
        variants.pop("no_images", None)
    plan = RunPlan(config, source, cohort, renderer, model, (), review, aux)
    arms, examples = _prepared(variants, plan), {}
    for arm in arms:
        if dev and arm.config.prompt.examples:
            examples[arm.name] = Examples(arm, dev, renderer, clinical=clinical)
            arm.own["example_patients"] = examples[arm.name].identity
            review.dev = dev
            review.examples.update(examples[arm.name].cohort.ids)
    return replace(plan, arms=arms, examples=examples)


def _prepared(variants: Mapping[str, Variant], plan: RunPlan) -> tuple[PlannedArm, ...]:
    """Arms with a part in common, in the same presentation, share one instance of it."""
    config, cohort = plan.config, plan.cohort
    made: dict[tuple[str, str, Presentation], Arm] = {}
    arms = []
    for name, variant in variants.items():
        parts, presentation = {}, variant.config(config).presentation
        for part, values in variant.parts.items():
            if (key := (part, repr(values), presentation)) not in made:
                made[key] = arm = components.build(values, Arm, f"arm.{part}", config.config_dir)
                arm.prepare(
                    RunContext(
                        name=name if variant.like == part else part,
                        facts=cohort.facts,
                        presentation=presentation,
                        renderer=plan.renderer,
                        seed=config.seed,
                        context_tokens=config.context_tokens,
                        model_has_tools=plan.model.has_tools,
                        cohort=cohort if arm.uses else None,
                        embedder=config.embedder,
                        aux_has_tools={name: each.has_tools for name, each in plan.aux.items()},
                    )
                )
            parts[part] = made[key]
        arms.append(PlannedArm(name, parts, cohort, variant, config, plan.model))
    return tuple(arms)
