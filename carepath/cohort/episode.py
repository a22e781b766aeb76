"""The episode format. Docstrings here are the descriptions in the published JSON Schema."""

import re
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from carepath.answers import Form
from carepath.cohort.times import Time, parse_time

FORMAT = 1
UNKNOWN_GOLDS = "unknown_golds"  # in an episode's `meta`: the questions left out for a blank gold

Role = Literal["diagnosis", "treatment", "none"]
Kind = Literal["note", "lab", "pathology", "imaging", "treatment"]
Dimension = Literal[
    "decision_quality",
    "evidence_grounding",
    "status_determination",
    "evidence_faithfulness",
    "safety_adherence",
]
PHASE_ROLES: Mapping[str, Role] = {
    "workup": "diagnosis",
    "diagnosis": "diagnosis",
    "staging": "diagnosis",
    "treatment": "treatment",
    "toxicity": "treatment",
    "follow_up": "treatment",
}


def as_keyword(value: Any) -> Any:
    """Our own words are read in any case, with spaces or hyphens for underscores."""
    return re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else value


def _phase(value: Any) -> Any:
    """`Follow-up` must not pass as a new phase, which would drop it from strict success."""
    if isinstance(value, str) and value in PHASE_ROLES:
        return value
    letters = str(as_keyword(value)).replace("_", "")
    return next((known for known in PHASE_ROLES if known.replace("_", "") == letters), value)


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def values_under(data: Any, key: str) -> Iterator[Any]:
    """What unchecked data holds under a key in any letter case, item by item."""
    for name, value in data.items() if isinstance(data, dict) else ():
        if name.lower() == key:
            yield from as_list(value)


def _one_or_many(item: Mapping[str, Any], *others: dict[str, Any]) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [dict(item), {"type": "array", "items": dict(item)}, *others]})


_SCALAR = {"type": ["string", "number"]}
_OPTIONS = {"type": ["object", "array"], "additionalProperties": _SCALAR, "items": _SCALAR}
_Keyword = BeforeValidator(as_keyword)
Text = Annotated[str, WithJsonSchema(_SCALAR)]
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), WithJsonSchema(_SCALAR)
]
Names = Annotated[tuple[Name, ...], BeforeValidator(as_list), _one_or_many(_SCALAR)]
Paths = Annotated[
    tuple[Name, ...],
    BeforeValidator(as_list),
    _one_or_many(_SCALAR, {"type": "object", "additionalProperties": _SCALAR}),
]
Gold = Name | tuple[Name, ...]
When = Annotated[
    Time,
    PlainValidator(lambda value: parse_time(value)),
    PlainSerializer(lambda when: when.isoformat() if isinstance(when, date) else when),
    WithJsonSchema({"type": ["string", "integer"]}),
]


class _Record(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        """Keys are read in any case, and a key left empty counts as absent."""
        if not isinstance(data, dict):
            return data
        fields = cls.__pydantic_fields__
        if data.keys() <= fields.keys() and None not in data.values():
            return data
        return {
            key if key in fields or as_keyword(key) in data else as_keyword(key): value
            for key, value in data.items()
            if value is not None or as_keyword(key) not in fields
        }


class Order(_Record):
    """The `option` of an earlier `task`, or of one `field` of it, that orders an entry."""

    task: Name
    field: Name | None = None
    option: Name


class Evidence(_Record):
    """One entry of the timeline, visible from `available_at` (default `at`).

    `path` as a map is short for `path` and `sequences`, the names of its scans. `mask_label` picks
    structures or labels of the mask. `report` and `mask` serve controls only. `when` replaces how
    the time is written to the model. With `ordered_by` the entry exists only if the model orders
    it. `cost` is its price, which is charged wherever it exists.
    """

    id: Name
    at: When
    available_at: When | None = None
    kind: Annotated[Kind, _Keyword]
    label: Text | None = None
    text: Text | None = None
    path: Paths = ()
    sequences: Names = ()
    series: Text | None = None
    mask: Names = ()
    mask_label: Names = ()
    report: Text | None = None
    corrects: Name | None = None
    when: Text | None = None
    ordered_by: Order | None = None
    cost: float | None = Field(default=None, ge=0, le=1e12)

    @model_validator(mode="before")
    @classmethod
    def _name_sequences(cls, data: Any) -> Any:
        for key, value in data.items() if isinstance(data, dict) else ():
            if isinstance(value, dict) and as_keyword(key) == "path":
                if data.get("sequences"):
                    raise ValueError("a map in `path` names the sequences. Remove `sequences`")
                return data | {key: list(value.values()), "sequences": list(value)}
        return data

    @model_validator(mode="after")
    def _check_scans(self) -> Self:
        if self.sequences and len(self.sequences) != len(self.path) and not self.series:
            raise ValueError("`sequences` needs one name for each `path`")
        if self.mask_label and not self.mask:
            raise ValueError("`mask_label` picks from a `mask`, and there is none")
        return self

    @property
    def arrives(self) -> Time:
        return self.at if self.available_at is None else self.available_at


class Answerable(_Record):
    """A label, a list of labels (the exact set), or with no `options` a short text."""

    options: Annotated[dict[Name, Text], WithJsonSchema(_OPTIONS)] = {}
    answer: Gold | None = None
    accept: Annotated[tuple[Gold, ...], BeforeValidator(as_list)] = ()
    reader: Name | None = None

    @field_validator("options", mode="before")
    @classmethod
    def _letter(cls, options: Any) -> Any:
        if not isinstance(options, list) or len(options) > 26:
            return options
        lettered = {chr(ord("A") + index): text for index, text in enumerate(options)}
        for label, text in lettered.items():
            if isinstance(text, str) and text != label and text in lettered:
                raise ValueError(
                    f"the option {text} would be lettered {label}, so an answer of {text} has two "
                    f"meanings. Give the labels yourself, like {{{label}: stage {text}, ...}}"
                )
        return lettered

    @cached_property
    def form(self) -> Form:
        """The shape of the answer, which holds no gold."""
        if not self.options:
            return Form("text", reader=self.reader)
        many = isinstance(self.answer, tuple)
        return Form("choices" if many else "choice", self.options, reader=self.reader)


class AnswerField(Answerable):
    """A named sub-answer. With `decides: false` it is recorded but cannot make the task wrong."""

    decides: bool = True


class Criterion(_Record):
    """One atomic thing that an open answer should do.

    With a negative `weight` it describes a fault, and meeting it loses points.
    """

    id: Name
    dimension: Annotated[Dimension, _Keyword]
    text: Name
    weight: float = 1
    critical: bool = False

    @field_validator("weight")
    @classmethod
    def _not_zero(cls, weight: float) -> float:
        if not weight:
            raise ValueError("should not be 0. Use a negative weight for a fault that loses points")
        return weight


class Fill(_Record):
    """How an earlier answer of the model is written into a prompt.

    A label becomes its text in `map`, else its option's text. A list loses the labels in `omit`
    and is joined by `join`. `unknown` stands for an answer that is unread or empty.
    """

    task: Name
    field: Name | None = None
    map: dict[Name, Text] = {}
    omit: Names = ()
    join: str = ", "
    unknown: Text = "unknown"


class Fits(_Record):
    """The labels of this task that are consistent with the model's answers to `given` tasks.

    A key of `answers` is those answers' labels, joined by commas.
    """

    given: Names
    answers: dict[Name, Names]


class Task(Answerable):
    """One question, asked with the evidence known at `cutoff`."""

    id: Name
    phase: Annotated[Name, BeforeValidator(_phase)]
    cutoff: When
    question: Text | None = None
    fields: dict[Name, AnswerField] = {}
    rubric: tuple[Criterion, ...] = ()
    role: Annotated[Role, _Keyword] = "none"
    group: Name = ""
    needs: Names = ()
    standalone: bool = False
    shows: Names | None = None
    prompt: Text | None = None
    fills: dict[Name, Fill] = {}
    fits: Fits | None = None
    meta: dict[str, Any] = {}

    def model_post_init(self, context: Any) -> None:
        if "role" not in self.model_fields_set:
            self.__dict__["role"] = PHASE_ROLES.get(self.phase, "none")
        self.__dict__["group"] = self.group or self.id

    @cached_property
    def form(self) -> Form:
        if self.fields:
            forms = {name: field.form for name, field in self.fields.items()}
            return Form("fields", fields=forms, reader=self.reader)
        return Form("open") if self.rubric else super().form


class Episode(_Record):
    """One patient: a dated timeline of evidence and an ordered list of tasks."""

    format: int = Field(default=FORMAT, ge=1, le=FORMAT)
    id: Name
    source: Annotated[Literal["synthetic", "public", "clinical"], _Keyword] = "clinical"
    cluster: Name = ""
    strata: dict[Name, Text] = {}
    timeline: tuple[Evidence, ...] = ()
    tasks: tuple[Task, ...] = Field(min_length=1)
    meta: dict[str, Any] = {}

    def model_post_init(self, context: Any) -> None:
        self.__dict__["cluster"] = self.cluster or self.id

    @property
    def has_strict(self) -> bool:
        """Strict success needs both a diagnosis and a treatment task, and all their golds."""
        roles = {task.role for task in self.tasks}
        return {"diagnosis", "treatment"} <= roles and not self.meta.get(UNKNOWN_GOLDS)

    def task(self, task_id: str) -> Task:
        return next(task for task in self.tasks if task.id == task_id)

    def evidence(self, evidence_id: str) -> Evidence:
        return next(entry for entry in self.timeline if entry.id == evidence_id)

    def as_data(self) -> dict[str, Any]:
        """Only the keys that were given, so that a key added to the format changes no hash."""
        return self.model_dump(mode="json", exclude_unset=True)


def json_schema() -> dict[str, Any]:
    """For editors. `carepath check` also finds the faults that lie between keys."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Episode.model_json_schema()
