"""Writes a synthetic cohort to a folder, on every core."""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import TYPE_CHECKING

import yaml

from carepath._util.files import replacing
from carepath._util.written import Kind, OutFolder
from carepath.errors import InputError
from carepath.synth.corpus import write_corpus
from carepath.synth.episodes import make_episodes
from carepath.synth.orders import PRICES_NOTICE
from carepath.synth.recipe import Recipe
from carepath.synth.rules import load_rules

if TYPE_CHECKING:
    from yaml import SafeDumper as _FastDumper
else:
    _FastDumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)

_NOTICE = """\
# Synthetic patients

No real person is described here. These patients are an instrument for testing models and
controls, not a stand-in for clinical validation. No clinician has reviewed their answers.

Made by:

    {command}
"""


class _Dumper(_FastDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def command_for(recipe: Recipe) -> str:
    """The command that makes this cohort again, wherever it is put."""
    chosen = recipe.model_dump(
        mode="json", exclude_defaults=True, exclude={"out", "corpus", "workers"}
    )
    words = ["carepath synth"]
    for key, value in ({"patients": recipe.patients, "seed": recipe.seed} | chosen).items():
        if isinstance(value, list):
            words.append(f"'{key}=[{','.join(value)}]'")
        else:
            words.append(f"{key}={str(value).lower() if isinstance(value, bool) else value}")
    return " ".join(words)


def write_cohort(recipe: Recipe) -> Iterator[str]:
    """Write the cohort, yielding each episode's id once its files are whole."""
    load_rules(recipe.rules)
    _claim_folder(recipe)
    folder = OutFolder(recipe.out, Kind("synthetic patient", "out= folder"))
    folder.check_all()
    if recipe.corpus:
        write_corpus(load_rules(recipe.rules), recipe.corpus)
    if recipe.handover:
        from carepath.synth.handover import write_handover

        yield from write_handover(recipe, folder)
        return
    for name in _write_all(recipe):
        scans = sorted(file for file in (recipe.out / "scans" / name).rglob("*") if file.is_file())
        folder.add([*scans, recipe.out / f"{name}.yaml"])
        yield name


def _write_all(recipe: Recipe) -> Iterator[str]:
    numbers = range(recipe.patients // 2 if recipe.twins else recipe.patients)
    workers = min(recipe.workers or _cores(), len(numbers))
    write = partial(_write, recipe=recipe)
    if workers == 1 or not recipe.scans:
        for number in numbers:
            yield from write(number)
        return
    pool = ProcessPoolExecutor(workers, mp_context=get_context("spawn"))
    try:
        for ids in pool.map(write, numbers):
            yield from ids
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _claim_folder(recipe: Recipe) -> None:
    """A folder is written to only if it is empty or the same command made it."""
    out, notice = recipe.out, _NOTICE.format(command=command_for(recipe))
    notice += f"\n{PRICES_NOTICE}\n" * recipe.orders
    readme = out / "README.md"
    try:
        out.mkdir(parents=True, exist_ok=True)
        ours = readme.is_file() and readme.read_bytes() == notice.encode()
        if not ours and any(out.iterdir()):
            raise InputError(
                f"{out} holds other files, or patients made with other settings. "
                "Name a new folder with out=DIR, or remove that one."
            )
        readme.write_bytes(notice.encode())
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}. Name another folder with out=DIR.") from None


def _write(number: int, *, recipe: Recipe) -> list[str]:
    """The episode file comes last and at once, so an interrupted cohort has no broken patient."""
    ids = []
    for episode in make_episodes(number, recipe):
        text = yaml.dump(
            episode,
            Dumper=_Dumper,
            allow_unicode=True,
            sort_keys=False,
            default_flow_style=None,
            width=100,
        )
        with replacing(recipe.out / f"{episode['id']}.yaml") as file:
            file.write(f"# A synthetic patient.\n{text}")
        ids.append(episode["id"])
    return ids
