"""From `arms=` and `arm.NAME.*` to arms, each with its own pictures, prompt and sampling."""

import logging
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pydantic_core import to_jsonable_python

from carepath._util.hosts import host_of
from carepath._util.secrets import masked
from carepath._util.settings import Typed, free_form, unquote
from carepath._util.wording import some, suggest
from carepath.arms.base import Arm, CombinedArm
from carepath.arms.corpus.arm import Consulting, WholeRecord
from carepath.arms.turn import Ask, Turn
from carepath.cohort.cohort import Cohort
from carepath.cohort.episode import Episode
from carepath.cohort.probes import is_probe
from carepath.cohort.source import Findings
from carepath.confidence.stated import set_apart
from carepath.confidence.tokens import LOGPROBS
from carepath.config import components
from carepath.config.schema import ArmKeys, Config
from carepath.cutoff import Question
from carepath.engine.loop import run_async
from carepath.errors import InputError
from carepath.models.base import VOTE_TEMPERATURE, Generative, Model, Workload
from carepath.models.baselines import Baseline
from carepath.models.hosted.base import Hosted
from carepath.request import Reply
from carepath.store.settings import given_keys
from imaging import ImagingError, Picture, Presentation

log = logging.getLogger("carepath")

_MODEL_KEYS = ("max_tokens", "temperature", "top_p", "chat_template_kwargs")


class _OwnKeys(ArmKeys):
    model: Any = {}
    optional: bool = False


@dataclass(frozen=True)
class Variant:
    """An arm as the config gives it, before the cohort is read."""

    parts: Mapping[str, Mapping[str, Any]]
    """The values of each class that is played, by the name of the arm that it comes from."""
    keys: Mapping[str, Any] = field(default_factory=dict)
    """What it sets for itself, by dotted key. Those of `model` are as typed."""
    like: str | None = None

    def config(self, run: Config) -> Config:
        own = {key: value for key, value in self.keys.items() if key in ArmKeys.model_fields}
        prompt = run.prompt.model_copy(update=self._under("prompt"))
        return run.model_copy(update=own | {"prompt": prompt})

    def lacking(self, model: Model) -> str | None:
        """Why this model cannot take the arm's `model.*` keys. A baseline reads none."""
        keys = set(type(model).model_fields)
        if isinstance(model, Hosted) and host_of(model.endpoints()[0]) == host_of(model.vendor_url):
            keys.discard("chat_template_kwargs")
        unknown = [] if isinstance(model, Baseline) else sorted(self._under("model").keys() - keys)
        return f"the model takes no model.{unknown[0]}" if unknown else None

    def model_settings(self, model: Model, name: str) -> dict[str, Any]:
        """Where the arm's model differs from the run's, checked by the back end's own rules."""
        if reason := self.lacking(model):
            raise InputError(f"arm.{name}: {reason}. Remove that key, or choose another model.")
        if isinstance(model, Baseline) or not (typed := self._under("model")):
            return {}
        other = type(model).build(
            model.model_dump(exclude_unset=True) | typed, f"arm.{name}.model."
        )
        settings = {}
        for key in typed:
            was, now = getattr(model, key), getattr(other, key)
            if (now := was | now if isinstance(now, dict) else now) != was:
                settings[key] = now
        return settings

    def _under(self, group: str) -> dict[str, Any]:
        pairs = ((key.partition("."), value) for key, value in self.keys.items())
        return {rest: value for (first, _, rest), value in pairs if first == group}


class PlannedArm(CombinedArm):
    """An arm with the settings under which it is played."""

    def __init__(
        self,
        name: str,
        arms: Mapping[str, Arm],
        cohort: Cohort,
        variant: Variant,
        run: Config,
        model: Model,
    ) -> None:
        super().__init__(name, arms, cohort)
        for part in self.consulting:
            part.read_day_zeros(cohort)
        self.config = variant.config(run)
        self.vote = self.config.vote
        self.model_settings = variant.model_settings(model, name)
        if self.vote > 1:
            self.model_settings |= _to_vote(variant, run, model, name)
        own = {k: v for k, v in variant.keys.items() if not k.startswith(("model.", "optional"))}
        own |= {f"model.{key}": value for key, value in self.model_settings.items()}
        if run.confidence == "logprobs":
            self.model_settings[LOGPROBS] = True
        self.own: dict[str, Any] = to_jsonable_python(
            {"like": variant.like} | own if variant.like else own
        )
        """The rest of its identity, beside that of each class. It is empty for a plain arm."""

    @cached_property
    def presentation(self) -> Presentation:
        return self.config.presentation

    @cached_property
    def consulting(self) -> list[Consulting]:
        """Its parts that have a corpus."""
        return [part for part in self.arms.values() if isinstance(part, Consulting) and part.corpus]

    def own_turn(self, turn: Turn) -> Turn:
        question, suffix = turn.question, self.config.prompt.suffix
        for arm in self.arms.values():
            question = arm.reword(question)
        same = question is turn.question and suffix == turn.suffix
        if same and self.presentation == turn.presentation:
            return turn
        return replace(turn, question=question, presentation=self.presentation, suffix=suffix)

    async def answer(self, turn: Turn, ask: Ask, episode: Episode) -> Reply:
        reply = await super().answer(turn, ask, episode)
        return set_apart(reply) if self.asks_confidence(turn.question) else reply

    def asks_confidence(self, question: Question) -> bool:
        """Not where the task has a field of that name, whose line must stay in the reply."""
        if self.config.confidence != "stated" or question.form.kind == "open":
            return False
        return not is_probe(question.id) and "confidence" not in map(
            str.lower, question.form.fields
        )

    def skip_reason(self, turns: Sequence[Turn], episode: Episode) -> str | None:
        return super().skip_reason(list(map(self.own_turn, turns)), episode)


def _to_vote(variant: Variant, run: Config, model: Model, name: str) -> dict[str, float]:
    """The temperature that an arm lacks for its samples to differ."""
    if not model.shares_replies:
        raise InputError("A person or a replay gives one answer to a task. Remove vote=.")
    if not isinstance(model, Generative):
        return {}
    temperature = model.temperature
    if "model.temperature" in variant.keys:
        key = f"arm.{name}.model.temperature"
        temperature = variant.model_settings(model, name).get("temperature", temperature)
    elif "temperature" in given_to(model, run):
        key = "model.temperature"
    else:
        rejected = temperature is None and isinstance(model, Hosted)
        return {} if temperature or rejected else {"temperature": VOTE_TEMPERATURE}
    if temperature == 0:
        raise InputError(
            f"The arm {name} votes, and at {key}=0 its samples would all be the same. Remove "
            f"that key to sample at {VOTE_TEMPERATURE}, or set it above 0."
        )
    return {}


def given_to(model: Model, run: Config) -> Set[str]:
    """The keys that the user gave the model, without those that a benchmark publishes."""
    held = isinstance(run.model.get("_target_"), Model)
    return model.model_fields_set if held else set(run.model)


def variants_of(config: Config, names: Sequence[str]) -> dict[str, Variant]:
    """The arms of these names. The keys of any other are checked too."""
    if repeated := [name for index, name in enumerate(names) if name in names[:index]]:
        raise InputError(f"arms: {some(repeated)} is listed twice. List each once.")
    reader = _Reader(config)
    variants = {name: reader.combined(name, ()) for name in names}
    if unused := [name for name in config.arm if name not in reader.met]:
        log.warning("%s has keys but is not in arms=, so it is not played.", some(unused))
    for name in unused:
        reader.combined(name, ())
    for name, variant in variants.items():
        try:
            _ = variant.config(config).presentation
        except ImagingError as error:
            raise InputError(f"arm.{name}: {error}" if variant.keys else str(error)) from error
    return variants


def arm_keys(config: Config) -> dict[str, Any]:
    """`arm.*` as they were understood, with a prompt's text in the place of its file."""
    reader = _Reader(config)
    for name in config.arm:
        reader.combined(name, ())
    return {name: reader.met[name] for name in config.arm}


def playable(
    variants: Mapping[str, Variant], config: Config, model: Model
) -> tuple[dict[str, Variant], list[str]]:
    """Without the optional arms that this model cannot play, and a note on each of those."""
    kept, notes = {}, []
    for name, variant in variants.items():
        reason = None
        if variant.keys.get("optional"):
            kind = variant.config(config).presentation.kind
            refused = kind != Picture.kind and _refuses(model, kind)
            reason = f"the model takes no {kind}" if refused else variant.lacking(model)
        if reason:
            notes.append(f"The arm {name} is left out: {reason}.")
        else:
            kept[name] = variant
    if not kept:
        raise InputError(" ".join([*notes, "No arm remains. Choose another model or arm."]))
    return kept, notes


def _refuses(model: Model, kind: str) -> bool:
    """A back end may take a kind that its checkpoint or its server does not."""
    if kind not in model.accepts or not isinstance(model, Generative):
        return kind not in model.accepts

    async def starts(*media: str) -> bool:
        workload = Workload(Cohort(Findings()), 1, media=frozenset(media))
        try:
            model.check(workload)
            if isinstance(model, Hosted):  # it asks the server what it is, and sends no request
                try:
                    await model.start(workload)
                finally:
                    await model.close()
        except InputError:
            return False
        return True

    return not run_async(starts(kind)) and run_async(starts())


@dataclass
class _Reader:
    config: Config
    met: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The arms that were read, each with the keys that it was given."""

    def combined(self, name: str, path: tuple[str, ...]) -> Variant:
        """`path` holds the arms whose `like` led here."""
        members = [self._one(part.strip(), path) for part in name.split("+")]
        if len(members) == 1:
            return members[0]
        parts: dict[str, Mapping[str, Any]] = {}
        keys: dict[str, Any] = {}
        for member in members:
            for whole, own in ((parts, member.parts), (keys, member.keys)):
                if clash := [key for key in own if whole.setdefault(key, own[key]) != own[key]]:
                    raise InputError(
                        f"arms: the parts of {name} disagree on {clash[0]}. List them apart."
                    )
        return Variant(parts, keys, "+".join(parts) if any(m.like for m in members) else None)

    def _one(self, name: str, path: tuple[str, ...]) -> Variant:
        if name in path:
            circle = " is like ".join([*path, name])
            raise InputError(f"arm.{name}.like: {circle}. Start from a built-in arm, such as full.")
        folders, given = self.config.config_dir, self.config.arm.get(name, {})
        values, understood = dict(given), dict[str, Any]()
        if "like" not in values or components.find_config("arm", name, folders):
            values = self._stated(name, values)
        if "like" in values and "_target_" not in values:
            if isinstance(like := values.pop("like"), dict | list):
                raise InputError(f"arm.{name}.like should be one arm's name, such as full.")
            like = unquote(like) if isinstance(like, Typed) else str(like)
            base = self.combined(like, (*path, name))
            base = replace(base, like="+".join(base.parts))
        else:
            base = Variant({name: {"_target_": values.pop("_target_", None)}})
        if values.get("corpus") not in (None, "null", ""):
            base = self._consulting(base, name)
        parts, own = {}, values.keys() & _OwnKeys.model_fields.keys()
        kinds = {p: components.class_of(v, Arm, f"arm.{p}", folders) for p, v in base.parts.items()}
        fields = {key for kind in kinds.values() for key in kind.model_fields}
        own -= fields  # a plug-in's own key may have the name of one of ours
        if unknown := sorted(values.keys() - fields - own):
            raise InputError(_unknown(name, unknown[0], fields))
        for part, kind in kinds.items():
            taken = {key: value for key, value in values.items() if key in kind.model_fields}
            parts[part] = {**base.parts[part], **taken}
            built = components.build(parts[part], Arm, f"arm.{name}", folders)
            understood |= {k: v for k, v in given_keys(given, built).items() if k != "_target_"}
        keys = _own_keys(name, {key: values[key] for key in values if key in own})
        shared = {k: v for k, v in given.items() if k in own and k in ArmKeys.model_fields}
        understood |= ArmKeys.build(shared).model_dump(mode="json", exclude_unset=True)
        self.met[name] = masked(free_form(given)) | understood
        return Variant(parts, {**base.keys, **keys}, base.like)

    def _consulting(self, base: Variant, name: str) -> Variant:
        """Any arm takes a corpus. Where no part has that key, `full` brings it."""
        folders, parts = self.config.config_dir, base.parts
        kinds = (components.class_of(keys, Arm, f"arm.{name}", folders) for keys in parts.values())
        if any("corpus" in kind.model_fields for kind in kinds):
            return base
        whole = {**parts, "full": {"_target_": f"{WholeRecord.__module__}.{WholeRecord.__name__}"}}
        return replace(base, parts=whole, like=base.like if "full" in parts else "+".join(whole))

    def _stated(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return components.arm_values(name, given, self.config.config_dir)
        except InputError as error:
            if not given or components.find_config("arm", name, self.config.config_dir):
                raise
            raise InputError(f"{error} To make a new arm, add arm.{name}.like=full.") from error


def _unknown(name: str, key: str, fields: set[str]) -> str:
    if key == "like":
        return f"arm.{name}.like: {name} is an arm already. Give the new arm another name."
    known = (f"arm.{name}.{other}" for other in (*fields, *_OwnKeys.model_fields))
    return f"arm.{name}.{key} is not a setting. {suggest(f'arm.{name}.{key}', known)}"


def _own_keys(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    try:
        own = _OwnKeys.build(values, f"arm.{name}.")
    except InputError as error:
        if str(error).startswith("prompt."):
            raise InputError(f"arm.{name}.{error}") from error
        raise
    if not isinstance(own.model, dict) or own.model.keys() - _MODEL_KEYS:
        raise InputError(
            f"arm.{name}.model: an arm may set only {some(f'model.{k}' for k in _MODEL_KEYS)}. "
            "For another model, make another run."
        )
    keys = {key: getattr(own, key) for key in values if key not in ("prompt", "model")}
    keys |= {f"prompt.{k}": v for k, v in own.prompt.model_dump(exclude_unset=True).items()}
    return keys | {f"model.{key}": value for key, value in own.model.items()}
