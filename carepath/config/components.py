"""Finding the class behind a name: a config file, an entry point, or an import path."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from carepath._util.files import read_data
from carepath._util.resources import CONF
from carepath._util.settings import Settings, Typed
from carepath._util.wording import suggest
from carepath.errors import InputError

GROUPS = ("cohort", "model", "judge", "experiment")
_Component = TypeVar("_Component", bound=Settings)


def find_config(group: str, name: str, folders: Sequence[Path]) -> Path | None:
    return _configs(group, folders).get(name)


def plugin_target(group: str, name: str, folders: Sequence[Path]) -> str:
    """The import path for a name that has no config file."""
    from importlib.metadata import entry_points

    kind = "model" if group == "judge" else group
    plugins = {point.name: point.value for point in entry_points(group=f"carepath.{kind}s")}
    if name in plugins:
        return plugins[name]
    if group != "experiment" and re.fullmatch(r"[A-Za-z_]\w*(\.\w+)*[.:][A-Z]\w*", name):
        return name
    known = {*plugins, *_configs(group, folders), *_configs(kind, folders)}
    hint = suggest(name, known)
    if ("/" in name and group != "experiment") or (group == "cohort" and os.path.lexists(name)):
        key = f"cohort=folder cohort.path={name}" if group == "cohort" else f"{group}.name={name}"
        hint = f"Did you mean {key}?"
    raise InputError(f"There is no {group} named {name!r}. {hint}")


def arm_values(name: str, given: Mapping[str, Any], folders: Sequence[Path]) -> dict[str, Any]:
    """An arm's config file or plug-in, under the user's `arm.NAME.*` keys."""
    if file := find_config("arm", name, folders):
        values = next(iter(read_data(file)), None)
        if not isinstance(values, dict):
            raise InputError(f"{file} should be a map that holds `_target_`.")
        return {key: _as_typed(value) for key, value in values.items()} | dict(given)
    if "_target_" in given:
        return dict(given)
    return {"_target_": plugin_target("arm", name, folders), **given}


def class_of(
    values: Any, base: type[_Component], key: str, folders: Sequence[Path]
) -> type[_Component]:
    """The class that `_target_` names. Its module may lie in the working or a config folder."""
    if not isinstance(values, dict) or not values.get("_target_"):
        raise InputError(f"{key} names no class. Choose one with {key}=NAME, or set `_target_`.")
    if isinstance(values["_target_"], base):
        return type(values["_target_"])
    target = str(values["_target_"])
    module, _, name = target.replace(":", ".").rpartition(".")
    if not module.startswith("carepath."):
        sys.path += [str(f) for f in (*folders, Path.cwd()) if str(f) not in sys.path]
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{key}: {target} cannot be imported ({error}). Write it as module.Class, with the "
            "module installed or in the working folder."
        ) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{key}: {target} must be a subclass of carepath.{base.__name__}.")
    if inspect.isabstract(found):
        lacking = ", ".join(sorted(found.__abstractmethods__))
        raise InputError(f"{key}: {target} lacks the method {lacking}. Write it.")
    return found


def build(
    values: Any,
    base: type[_Component],
    key: str,
    folders: Sequence[Path],
    defaults: Mapping[str, Any] | None = None,
) -> _Component:
    """`defaults` apply where the class has such a key and the user gave none.

    From Python, `_target_` may be an instance.
    """
    kind = class_of(values, base, key, folders)
    if "base_url" in values and "base_url" not in kind.model_fields and base.__name__ == "Model":
        raise InputError(
            f"{key}.base_url is not a setting of this back end. For a server, whether vLLM's, "
            f"Ollama's or any other that speaks OpenAI's API, choose {key}=openai."
        )
    if isinstance(instance := values["_target_"], kind):
        return _with_keys(instance, values, key, defaults or {})
    settings = kind.adopt(defaults or {}, values)
    settings |= {name: value for name, value in values.items() if name != "_target_"}
    return kind.build(settings, f"{key}.")


def _with_keys(
    instance: _Component, values: Mapping[str, Any], key: str, defaults: Mapping[str, Any]
) -> _Component:
    """The instance itself, unless a key changes it: then a copy that shares what it holds."""
    own = {name: getattr(instance, name) for name in instance.model_fields_set}
    given = own | {name: value for name, value in values.items() if name != "_target_"}
    settings = instance.adopt(defaults, given) | given
    if settings == own:
        return instance
    changed = instance.build(settings, f"{key}.")
    object.__setattr__(changed, "__pydantic_private__", instance.__pydantic_private__)
    return changed


def _configs(group: str, folders: Sequence[Path]) -> dict[str, Path]:
    files = (file for folder in (CONF, *reversed(folders)) for file in folder.glob(f"{group}/*"))
    return {file.stem: file for file in files if file.suffix in (".yaml", ".yml")}


def _as_typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_typed(item) for key, item in value.items()}
    return Typed(value) if isinstance(value, str) else value
