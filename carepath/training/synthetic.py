"""The patients of `carepath synth`, made one at a time as they are asked for."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from pydantic import PrivateAttr

from carepath.cohort.cohort import split_of
from carepath.cohort.episode import Episode
from carepath.cohort.paths import AllowedRoots
from carepath.cohort.source import CohortSource, Draft, Findings
from carepath.synth.episodes import ids_of, make_episodes
from carepath.synth.recipe import Recipe

_PATIENTS_IN_CACHE = 32


class Scratch:
    """A folder that goes when the last reference to this does."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="carepath-synthetic-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class Made(NamedTuple):
    episode: Episode
    scans: Scratch | None = None


class SyntheticPatients:
    """Without `patients` in the recipe they never end, and disk use does not grow with them."""

    def __init__(self, recipe: Recipe, split: str | None) -> None:
        self.recipe, self._split = recipe, split
        self.endless = "patients" not in recipe.model_fields_set
        self._count = count(1)
        self._made = lru_cache(1)(self._make)  # twins are made together

    @cached_property
    def cache(self) -> Scratch:
        """For pictures. One that is deleted while a rollout holds it is drawn again."""
        return Scratch()

    def ids(self) -> Iterator[str]:
        for number in count():
            if not self._has(number):
                return
            yield from self._ids(number)

    def get(self, episode_id: str) -> Made | None:
        found = re.search(r"([0-9]{4,18})[ab]?$", episode_id)
        number = int(found[1]) - 1 if found else -1
        if self._has(number) and episode_id in self._ids(number):
            return self._made(number)[episode_id]
        return None

    def _has(self, number: int) -> bool:
        last = self.recipe.patients // (2 if self.recipe.twins else 1)
        return number >= 0 and (self.endless or number < last)

    def _ids(self, number: int) -> list[str]:
        cluster, ids = ids_of(number, self.recipe)
        side = self._split and split_of(Episode.model_construct(id=cluster, tasks=()))
        return ids if side == self._split else []

    def _make(self, number: int) -> dict[str, Made]:
        if not self.recipe.scans:
            episodes = map(Episode.model_validate, make_episodes(number, self.recipe))
            return {episode.id: Made(episode) for episode in episodes}
        if next(self._count) % _PATIENTS_IN_CACHE == 0:
            shutil.rmtree(self.cache.path, ignore_errors=True)
        scans = Scratch()
        drafts = make_episodes(number, self.recipe.model_copy(update={"out": scans.path}))
        roots = AllowedRoots(scans.path, [scans.path])
        episodes = map(roots.place, map(Episode.model_validate, drafts))
        return {episode.id: Made(episode, scans) for episode in episodes}


class Sample(CohortSource):
    """One patient as a cohort, on which arms and settings are checked."""

    _made: Made = PrivateAttr()

    @classmethod
    def of(cls, made: Made) -> "Sample":
        sample = cls()
        sample._made = made
        return sample

    def read(self, findings: Findings) -> Iterator[Draft]:
        episode, scans = self._made
        yield Draft(episode.as_data(), episode.id, scans.path if scans else Path())
