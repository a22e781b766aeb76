"""The seam for cohorts: a source yields drafts, and the loader checks them all the same way."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field

from carepath._util.files import Encoding, Location
from carepath._util.settings import Settings, UserPath


@dataclass(frozen=True)
class Draft:
    """One episode as format-1 data, not yet checked.

    `origin` names it in messages, like `cases.jsonl, line 3`. Its relative paths start at `base`,
    and may lead only into `base`, `roots` or the cohort's `image_root`. `locate` can name more
    exact origins for places within the data.
    """

    data: Any
    origin: str
    base: Path = Path()
    roots: tuple[Path, ...] = ()
    locate: Callable[[Sequence[Location]], Sequence[str]] | None = None


@dataclass
class Findings:
    """What reading a cohort brought up."""

    faults: list[str] = field(default_factory=list)
    """These stop the run. Each names the file, the place and the fix."""
    warnings: list[str] = field(default_factory=list)
    """Said before the run."""
    notes: list[str] = field(default_factory=list)
    """Kept with the run, and stated in every report of it."""
    details: dict[str, Any] = field(default_factory=dict)
    """Kept with the run as JSON, for scoring. `benchmark` names the package of its own scorer."""
    part: str | None = None
    """Which of a cohort's `parts` this is. It picks the file in a folder of recorded replies."""
    replay_only: str | None = None
    """Why these episodes can score recorded replies but cannot be sent to a model."""
    partial: bool = False
    """Set by the loader where `ids`, `split` or `limit` may have left patients out."""
    picture_label: str | None = None
    """Text to send before each picture. `{}` is its number in the message, from 1."""


class Target(NamedTuple):
    """The model that a cohort will be played to, for one whose protocol differs by model."""

    name: str | None = None
    hosted: bool = False
    max_pictures: int | None = None


class CohortSource(Settings):
    """Subclass this to read patients from anywhere. Fields become `cohort.*` keys."""

    path: UserPath | None = None
    """The file or folder that holds the patients."""
    image_root: UserPath | None = None
    """The folder from which the paths of scans and reports start, if they lie elsewhere."""
    ids: list[str] | None = None
    """Play only the patients with these ids."""
    split: Literal["dev", "test"] | None = None
    """Play only `dev`, a stable fifth of the clusters, or only `test`, which is the rest."""
    encoding: Encoding | None = None
    """The encoding of text files and DICOM headers that state none, such as `cp949`."""
    flags: UserPath | None = Field(default=None, exclude_if=lambda file: file is None)
    """The decisions on flags, if they are not in `flags.csv` in the cohort's folder."""
    shuffle_options: bool = Field(default=False, exclude_if=lambda on: not on)
    """Each task's options are listed in an order that depends only on the patient and the task."""
    needs: UserPath | None = Field(default=None, exclude_if=lambda file: file is None)
    """A `causes.jsonl`, whose `relied_on` become the `needs` of tasks that have none."""

    @abstractmethod
    def read(self, findings: Findings) -> Iterator[Draft]:
        """Yield episodes in a stable order. The loader may stop early, for `limit`."""

    def survey(self) -> Iterator[Any]:
        """The data of every episode, of which only `tasks` is read. Where `limit` ended `read`,
        this shows the loader which questions take a set for any patient (see `cohort.forms`).
        A source that gives each question its form without looking at a gold needs none."""
        return iter(())

    def for_target(self, target: Target) -> Self:
        """This cohort as that model is to be given it. Called before anything else."""
        return self

    def generation(self) -> Mapping[str, Any]:
        """`model.*` settings that this cohort publishes, used where the user gives none."""
        return {}

    def parts(self) -> Mapping[str, Sequence[str]]:
        """For a cohort that is several runs: each one's name and its extra `KEY=VALUE`s."""
        return {}
