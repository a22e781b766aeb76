"""The base of everything that users configure: cohorts, arms, models and the run itself."""

import csv
import re
import types
import typing
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)

from carepath._util.wording import suggest
from carepath.errors import InputError


def read_share(value: Any) -> float:
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if found := re.fullmatch(r"([0-9]*[.,]?[0-9]+(?:[eE]-[0-9]+)?) ?(%?)", text):
        share = float(found[1].replace(",", ".")) / (100 if found[2] else 1)
        if share <= 1:
            return share
    raise ValueError(f"{text!r} is no share. Write it like 50% or 0.5")


Share = Annotated[float, BeforeValidator(read_share)]
UserPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Typed(str):
    """A value as typed on the command line. The field that receives it decides what it means."""


class Settings(BaseModel):
    """Fields are config keys. Unknown keys are errors."""

    model_config = ConfigDict(
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
        protected_namespaces=(),
    )

    may_change: ClassVar[frozenset[str]] = frozenset()
    """Keys that shape no request, and so may differ when a run resumes."""

    secret_keys: ClassVar[frozenset[str]] = frozenset()
    """Keys under which someone might paste a secret, so that errors never repeat their value."""

    @classmethod
    def build(cls, values: Mapping[str, Any], prefix: str = "") -> Self:
        """Validate, naming each bad key as the user would type it (`prefix` is like `model.`)."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            lines = dict.fromkeys(cls._explain(fault, prefix) for fault in error.errors())
            raise InputError("\n".join(lines)) from None

    @classmethod
    def adopt(cls, published: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Which of a cohort's published settings become defaults, beside those `given`."""
        return {key: value for key, value in published.items() if key in cls.model_fields}

    def fixed_settings(self) -> dict[str, Any]:
        """The settings that a resumed run must share with its start."""
        return self.model_dump(mode="json", exclude=set(self.may_change))

    @model_validator(mode="before")
    @classmethod
    def _read_typed(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        fields = cls.model_fields
        return {
            key: _interpret(value, fields[key].annotation) if key in fields else value
            for key, value in values.items()
        }

    @classmethod
    def _typed_keys(cls) -> set[str]:
        """Those that a hint may suggest."""
        return set(cls.model_fields)

    @classmethod
    def _explain(cls, fault: Mapping[str, Any], prefix: str) -> str:
        key = prefix + ".".join(str(part) for part in fault["loc"] if not isinstance(part, int))
        if fault["type"] == "extra_forbidden":
            # The value is not repeated: it may be a secret typed under a key that we lack.
            known = [prefix + name for name in cls._typed_keys()] if len(fault["loc"]) == 1 else []
            return f"{key} is not a setting. {suggest(key, known)}"
        if fault["type"] == "missing":
            return f"{key} is needed. Add {key}=..."
        problem = fault["msg"].removeprefix("Value error, ").replace("Input should", "should", 1)
        if fault["type"] == "value_error":
            return f"{key}: {problem}" if fault["loc"] else str(problem)
        if cls.secret_keys & set(fault["loc"]):
            return f"{key}: {problem}."
        return f"{key}={fault['input']}: {problem}."


def _kinds(annotation: Any) -> list[Any]:
    """The alternatives of a union, without `Annotated` wrappers."""
    origin = typing.get_origin(annotation)
    if origin is Annotated:
        return _kinds(typing.get_args(annotation)[0])
    if origin in (typing.Union, types.UnionType):
        return [kind for option in typing.get_args(annotation) for kind in _kinds(option)]
    return [annotation]


def _interpret(value: Any, annotation: Any) -> Any:
    kinds = _kinds(annotation)
    origins = {typing.get_origin(kind) or kind for kind in kinds}
    if isinstance(value, dict) and dict in origins:
        return {key: free_form(item) for key, item in value.items()}
    if not isinstance(value, Typed):
        return value
    text = value.strip()
    if text in ("null", "") and type(None) in origins:
        return None
    if origins & {list, tuple, set, frozenset} and (text[:1] == "[" or str not in origins):
        return split_list(text)
    if text[:1] == "{" and not origins & {str, Path}:
        return free_form(value)
    if origins <= {typing.Literal, type(None)}:
        choices = {str(c).lower(): c for kind in kinds for c in typing.get_args(kind)}
        return choices.get(text.lower(), text)
    return unquote(value)


def free_form(value: Any) -> Any:
    """Values passed on to other libraries have no field to type them, so Hydra's grammar does."""
    if isinstance(value, dict):
        return {key: free_form(item) for key, item in value.items()}
    if not isinstance(value, Typed):
        return value
    import yaml
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        override = OverridesParser.create().parse_override(f"key={value}")
        return str(value) if override.is_sweep_override() else override.value()
    except (HydraException, RecursionError):
        try:
            return yaml.safe_load(value) if value[:1] in "{[" else str(value)
        except (yaml.YAMLError, ValueError, RecursionError):
            return str(value)


def unquote(text: str) -> str:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if quoted else str(text)


def split_list(text: str) -> list[str]:
    """`[a, b]` or `a,b`, each item literal. Quotes protect an item that holds a comma."""
    inner = text[1:-1] if text[:1] == "[" and text[-1:] == "]" else text
    quote = "'" if "'" in inner and '"' not in inner else '"'
    rows = csv.reader(inner.splitlines(), quotechar=quote, skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]
