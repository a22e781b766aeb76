"""Rewrite docs/keys.md from the classes that check the keys. A test holds the two together.

A key's meaning is the first paragraph of the docstring under its field.
"""

import ast
import inspect
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

from carepath import Arm, CohortSource, Model
from carepath._util.resources import CONF
from carepath._util.settings import Settings
from carepath.config import components
from carepath.config.schema import ArmKeys, Config, Prompt
from carepath.handover.importing import Import
from carepath.models.cluster import Executor
from carepath.synth.recipe import Recipe

PAGE = Path(__file__).parents[1] / "docs/keys.md"
OPENING = """# Keys

These tables are written from the code. [Commands and settings](configuration.md) explains how keys
are typed, and `carepath COMMAND --help` lists those of the other commands. The default is in bold,
though a cohort, a ready model or an experiment may set another.
"""
NOT_TYPED = {"choices", "prompt"}
LONGEST = 40


def meanings(kind: type) -> dict[str, str]:
    body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    return {
        field.target.id: " ".join(inspect.cleandoc(text.value.value).split("\n\n")[0].split())
        for field, text in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def values_of(kind: type[Settings], key: str) -> str:
    field = kind.model_fields[key]
    default = None if field.is_required() or field.default_factory else field.default
    options = (field.annotation, *get_args(field.annotation))
    others = [x for of in options if get_origin(of) is Literal for x in get_args(of)]
    unset = default in (None, "", [], {}, ()) or len(str(default)) > LONGEST
    unset |= isinstance(default, Path) and default.is_absolute()
    first = [] if unset else [f"**`{typed(default)}`**"]
    return ", ".join(first + [f"`{typed(x)}`" for x in others if x != default])


def typed(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(typed, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def rows(kind: type[Settings], prefix: str) -> Iterator[str]:
    """Of the keys that a class declares itself. One that it only redeclares needs a new default."""
    own, parent = meanings(kind), kind.__mro__[1]
    for key in (x for x in kind.model_fields if x in inspect.get_annotations(kind)):
        values, meaning = values_of(kind, key), own.get(key, "").replace("|", "&#124;")
        if not meaning and key in parent.model_fields:
            if values in ("", values_of(parent, key)):
                continue
            meaning = "As above."
        if key not in NOT_TYPED:
            yield f"| `{prefix}{key}` | {values} | {meaning} |"


def table(heading: str, lines: Iterable[str]) -> list[str]:
    lines = list(lines)
    return [f"\n{heading}\n", "| Key | Values | Meaning |", "|-|-|-|", *lines] if lines else []


def group(name: str, base: type[Settings], prefix: str) -> Iterator[str]:
    """A key that several classes inherit stands once, under the names that share it."""
    users, shared = defaultdict(list), defaultdict(list)
    for file in sorted(CONF.glob(f"{name}/*.yaml")):
        if target := [x for x in file.read_text().splitlines() if "_target_:" in x]:
            kind = components.class_of({"_target_": target[0].split()[1]}, base, name, ())
            for owner in reversed(kind.__mro__):
                if issubclass(owner, base) and owner is not base:
                    users[owner].append(f"`{file.stem}`")
    for owner, names in users.items():
        shared[", ".join(names)] += rows(owner, prefix)
    yield from table(f"## {name.title()}s", rows(base, prefix)) or [f"\n## {name.title()}s"]
    for names in sorted(shared, key=lambda names: (-names.count(","), names)):
        yield from table(f"### {names}", shared[names])


def page() -> str:
    lines = [
        OPENING.rstrip(),
        *table("## A run", [*rows(Config, ""), *rows(Executor, "executor.")]),
        *table("## A run, or one arm of it", [*rows(ArmKeys, ""), *rows(Prompt, "prompt.")]),
        "\nOne arm takes these as `arm.NAME.KEY`.",
        *group("cohort", CohortSource, "cohort."),
        *group("model", Model, "model."),
        *group("arm", Arm, "arm.NAME."),
        *table("## An import", rows(Import, "")),
        "\nThese are the keys of `carepath import`.",
        *table("## Synthetic patients", rows(Recipe, "")),
        "\nThese are the keys of `carepath synth`.",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
