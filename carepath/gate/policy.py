"""The policy format. Whatever is unknown or empty is an error: a lost rule would pass a run."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from carepath._util.files import line_of, read_data
from carepath._util.resources import CONF
from carepath._util.settings import Share, read_share
from carepath._util.wording import some, suggest
from carepath.cohort.episode import Name, Names, as_keyword, as_list
from carepath.errors import InputError

FORMAT = 1
Unit = Literal["patient", "task"]
PatientMetric = Literal["strict", "all_diagnosis", "all_treatment"]
TaskMetric = Literal["task_accuracy", "diagnosis_accuracy", "treatment_accuracy"]

_PLAIN = {
    "missing": "is missing. Add it",
    "model_type": "should be a map of keys and values",
    "too_short": "is empty. Fill it in, or remove it",
    "string_too_short": "is empty. Fill it in, or remove it",
}


def _limit(value: Any) -> int | float:
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if re.fullmatch(r"[0-9]{1,12}", text):
        return int(text)
    if (share := read_share(text)) == 1:
        raise ValueError(f"{text} would allow everything. Write a count like 1, or a share like 1%")
    return share


def _above_zero(share: float) -> float:
    if not share:
        raise ValueError("every run reaches 0. Raise it, or remove the rule")
    return share


Filled = Annotated[Names, Field(min_length=1)]
Use = Annotated[Literal["value", "bound"], BeforeValidator(as_keyword)]


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if empty := [key for key, value in data.items() if value is None]:
            raise ValueError(f"`{empty[0]}` is empty. Fill it in, or remove it")
        tidy = {as_keyword(key): value for key, value in data.items()}
        if len(tidy) < len(data):
            raise ValueError("a key is given twice, in two spellings. Remove one")
        return tidy


class Scope(_Keys):
    """Some tasks of some patients. `phase: each` and `stratum: KEY` make one rule of each."""

    phase: Filled = ()
    task: Filled = ()
    stratum: Annotated[Name | dict[Name, Name], Field(min_length=1)] = {}


class Measured(Scope):
    metric: Annotated[PatientMetric | TaskMetric | None, BeforeValidator(as_keyword)] = None
    use: Use = "value"

    @model_validator(mode="after")
    def _strict_is_whole(self) -> Self:
        if self.metric == "strict" and (self.phase or self.task):
            raise ValueError("`strict` covers the whole path. Drop `metric`, or `phase` and `task`")
        return self

    def unit(self, default: Unit) -> Unit:
        if self.metric is None:
            return default
        return "patient" if self.metric in get_args(PatientMetric) else "task"


class Threshold(Measured):
    at_least: Annotated[Share, AfterValidator(_above_zero)]


class NoRegression(Measured):
    run: Name
    margin: Share = 0


class MajorError(Scope):
    """`at_most` is a count if it is an int, else a share."""

    name: Name = ""
    answered: Filled = ()
    gold: Filled = ()
    critical: bool = False
    at_most: Annotated[int | float, BeforeValidator(_limit)]
    use: Use = "value"

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.use == "bound" and (isinstance(self.at_most, int) or not self.at_most):
            raise ValueError("`use: bound` needs a share above zero. Write `at_most` like 2%")
        if self.critical and (self.answered or self.gold):
            raise ValueError("`critical` is for rubrics, which have no `answered` or `gold`")
        return self


class Reserved(Scope):
    """A decision that stays with people. With `answered`, the model must never have made it."""

    text: Name
    answered: Filled = ()

    @model_validator(mode="before")
    @classmethod
    def _sentence(cls, data: Any) -> Any:
        return {"text": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _checkable(self) -> Self:
        if not self.answered and (self.phase or self.task or self.stratum):
            raise ValueError(
                "add `answered`, the answers that it may not give, or keep only `text`"
            )
        return self


class Escalating(_Keys):
    """The rule of `risk=` must certify a threshold, and keep enough patients at it."""

    risk: Annotated[Share, Field(gt=0, lt=1)]
    """At most this share of the kept patients may fail, with 95% confidence."""
    kept_at_least: Share = 0
    """The model must keep at least this share of the patients."""


class Policy(_Keys):
    format: int = Field(default=FORMAT, ge=1, le=FORMAT)
    name: Name = ""
    unit: Annotated[Unit, BeforeValidator(as_keyword)]
    arm: Name = ""
    min_patients: int = Field(default=0, ge=0)
    thresholds: Annotated[tuple[Threshold, ...], BeforeValidator(as_list)] = ()
    major_errors: Annotated[tuple[MajorError, ...], BeforeValidator(as_list)] = ()
    no_regression: Annotated[tuple[NoRegression, ...], BeforeValidator(as_list)] = ()
    may_not_decide: Annotated[tuple[Reserved, ...], BeforeValidator(as_list)] = ()
    escalation: Annotated[tuple[Escalating, ...], BeforeValidator(as_list)] = ()
    """The model must be able to keep some patients at a certified risk."""

    @model_validator(mode="after")
    def _means_its_unit(self) -> Self:
        units = {rule.unit(self.unit) for rule in (*self.thresholds, *self.no_regression)}
        units |= {"patient" for _ in self.escalation}
        if self.unit not in units and not self.major_errors:
            raise ValueError(
                f"no rule counts {self.unit}s, so nothing would be accepted in that unit. "
                "Add one, like `thresholds: [{at_least: 50%}]`"
            )
        return self


_HELD_BY: Mapping[str | int, type[BaseModel]] = {
    "thresholds": Threshold,
    "major_errors": MajorError,
    "no_regression": NoRegression,
    "may_not_decide": Reserved,
    "escalation": Escalating,
}


@dataclass(frozen=True)
class PolicyFile:
    path: Path
    policy: Policy

    def fault(self, at: tuple[str | int, ...], problem: str) -> InputError:
        return InputError(_located(self.path, at, problem))


def read_policy(name: str) -> PolicyFile:
    """A file, or the name of a policy that ships with CarePath."""
    path = Path(name).expanduser()
    if not path.is_file():
        shipped = {file.stem: file for file in (CONF / "policy").glob("*.yaml")}
        if name not in shipped:
            raise InputError(f"{path} is no file. Name a policy file, or one of: {some(shipped)}.")
        path = shipped[name]
    documents = [document for document in read_data(path) if document is not None]
    if len(documents) != 1:
        raise InputError(f"{path} holds {len(documents)} policies. Write one, with `unit`.")
    try:
        return PolicyFile(path.absolute(), Policy.model_validate(documents[0]))
    except ValidationError as error:
        faults = dict(reversed([_explain(fault) for fault in error.errors()]))
        lines = [_located(path, at, problem) for at, problem in reversed(faults.items())]
        raise InputError("\n".join(lines)) from None


def _explain(fault: Mapping[str, Any]) -> tuple[tuple[str | int, ...], str]:
    at = tuple(fault["loc"][:3])
    if fault["type"] == "extra_forbidden":
        holder = _HELD_BY[at[0]] if len(at) > 1 else Policy
        return at, f"unknown key. {suggest(str(at[-1]), holder.model_fields)}"
    if at[-1:] == ("metric",):
        known = (*get_args(PatientMetric), *get_args(TaskMetric))
        return at, f"unknown metric. {suggest(str(fault['input']), known)}"
    problem = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return at, f"{_PLAIN.get(fault['type'], problem)}."


def _located(path: Path, at: tuple[str | int, ...], problem: str) -> str:
    (line,) = line_of(path, [(0, *at)])
    place = f"{path}, line {line}" if line and at else str(path)
    keys = ".".join(step for step in at if isinstance(step, str))
    return ": ".join(filter(None, [place, keys, problem]))
