"""Whose a file is and of what day, by its path."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from datetime import date
from pathlib import Path
from typing import NamedTuple

from carepath._util.wording import some
from carepath.handover.dates import Dated, dates_in, one_day
from carepath.handover.roster import (
    TITLES,
    Key,
    Roster,
    folded,
    key_of,
    runs_in,
    shape_of,
    unpadded,
)
from carepath.handover.rows import Doubt

# Words that count something other than patients, and words that say what a file is.
_COUNTED = (
    "visit|ses|session|study|series|se|st|slice|img|im|image|fig|figure|page|batch|part|run|echo|"
    "day|week|month|year|cycle|timepoint|tp|fu|v|ver|version|copy|site|centre|center|hospital|"
    "disc|disk|cd|dvd|export|folder|fold|acq|png|age"
)
_PLAIN = (
    "mri?|ct|pet|scans?|dicom|nifti|reports?|notes?|letter|referral|pathology|biopsy|labs?|"
    "follow[-_ ]?up|baseline|pre|post|exam|data|doc|document"
)
_NO_ID = re.compile(
    rf"(?<![a-z0-9])(?:(?:{_COUNTED})[-_ ]?\d+|(?:{_PLAIN})(?:[-_ ]?\d\d?)?|"
    r"[cpy]{0,2}[tnm][0-4](?:[a-d]|wi?|ce)?(?:[nm][0-3][a-c]?)*|b\d+00|[234]d)(?![a-z0-9])"
)
_ID = re.compile(
    r"(?<![a-z0-9])(?:sub-[a-z0-9]+|"
    rf"(?:(?:{'|'.join(sorted(TITLES))})[-_ #]?)?(?:[a-z]+-){{0,2}}(?:[a-z]+[-_]?)?\d+)(?![a-z0-9])"
)
_TITLED = re.compile(rf"(?<![a-z])(?:{'|'.join(sorted(TITLES))})[-_ #]*$")
_SUFFIX = re.compile(r"\.[a-z]+(\.gz)?$")
_ADD = "Start its name with the patient's id, or add a row for it to events.csv."


class Mention(NamedTuple):
    """Something in a path that is, or looks like, a patient's id."""

    start: int
    end: int
    key: Key
    patients: frozenset[str]
    exact: bool
    leads: bool
    """It starts the name of its file or folder."""


class Name:
    """One path, read against the patients who are known so far."""

    def __init__(self, path: str, roster: Roster, day_first: bool | None) -> None:
        self._path, self._roster = path, roster
        self.text = _SUFFIX.sub("", folded(path))
        dates = dates_in(self.text, day_first)
        self.mentions = self._known(dates)
        self.dates = [d for d in dates if not any(_overlap(d, m) for m in self.mentions)]
        self.strangers = list(self._strangers())

    def _known(self, dates: list[Dated]) -> list[Mention]:
        """The longest reading wins. An id may look like a date, but is never a part of one."""
        years = {str(day.year) for each in dates for day in each.days}
        found: list[Mention] = []
        for start, end, key in sorted(runs_in(self.text), key=lambda run: run[0] - run[1]):
            exact = self._roster.exactly(key)
            if not (patients := exact or self._roster.but_for_zeros(key)):
                continue
            mention = Mention(start, end, key, patients, bool(exact), self._leads(start))
            cut = any(
                _overlap(d, mention) and (d.start < start or d.end > end) for d in dates if d.days
            )
            if cut or any(_overlap(other, mention) for other in found) or key[0] in years:
                continue
            if self._may_be_an_id(mention, dates):
                found.append(mention)
        return sorted(found)

    def _may_be_an_id(self, mention: Mention, dates: list[Dated]) -> bool:
        """A bare number mostly counts something else, as in `report_2` or `01_referral`."""
        start, end, key = mention[:3]
        if len(key) > 1 or not key[0].isdigit() or _TITLED.search(self.text, 0, start):
            return True
        if any(m.start() < start < m.end() for m in _NO_ID.finditer(self.text)):
            return False
        alone = self.text[end : end + 1] in ("", "/") or any(d.start == end + 1 for d in dates)
        return len(key[0]) >= 3 or (mention.leads and (alone or mention.exact))

    def _strangers(self) -> Iterator[Mention]:
        for found in _ID.finditer(self._unexplained()):
            leads = self._leads(found.start())
            mention = Mention(*found.span(), key_of(found[0]), frozenset(), False, leads)
            if not found[0].isdigit() or self._may_be_an_id(mention, self.dates):
                yield mention

    def _leads(self, start: int) -> bool:
        return self.text[start - 1 : start] in ("", "/") or bool(
            _TITLED.search(self.text, 0, start)
        )

    def rest(self) -> str:
        """The path without its known ids and its dates."""
        text = self.text
        for start, end, *_ in (*self.mentions, *self.dates):
            text = text[:start] + "*" * (end - start) + text[end:]
        return text

    def _unexplained(self) -> str:
        return _NO_ID.sub(lambda found: "*" * len(found[0]), self.rest())

    def is_free(self) -> bool:
        """Whether it has no id, no date and no everyday word, as a person's name has none."""
        return self._unexplained() == self.text and not self.strangers

    def spelt(self, mention: Mention) -> str:
        """As it was typed, unless folding has changed the path's length."""
        source = self._path if len(folded(self._path)) == len(self._path) else self.text
        return source[mention.start : mention.end]

    def stranger(self) -> str | None:
        """The id of a patient whom no other source knows, if the path has just one."""
        if self.mentions or not self.strangers:
            return None
        first = self.strangers[0]
        alike = {m.key for m in self.strangers if shape_of(m.key) == shape_of(first.key)}
        before = self._unexplained()[: first.start].rpartition("/")[2]
        return None if len(alike) > 1 or re.search("[a-z0-9]", before) else self.spelt(first)

    def patient(self) -> str:
        """Raises `Doubt`."""
        if not self.mentions:
            if not self.strangers:
                raise Doubt("no patient", _ADD)
            ids = some(map(self.spelt, self.strangers), 3)
            raise Doubt(
                "an unknown patient",
                f"No scan and no row of the spreadsheet has the id {ids}. Correct the name, or "
                "give the patient a row.",
            )
        first, *others = self.mentions
        # Below a patient's folder, a number that is an id only if zeros are added is no id.
        counted = [first, *(m for m in others if m.exact or len(m.key) > 1)]
        rivals = [
            each
            for each in self.strangers
            if shape_of(each.key) in self._roster.shapes
            or (each.start < first.start and len(first.key) == 1 and not first.leads)
        ]
        patients = frozenset.intersection(*(each.patients for each in counted))
        if rivals or len(patients) != 1:
            meant = {patient for each in counted for patient in each.patients}
            meant.update(map(self.spelt, rivals))
            raise Doubt("several patients", f"Its path could mean {some(sorted(meant), 4)}. {_ADD}")
        return min(patients)

    def own_dates(self, born: Set[date] = frozenset()) -> list[Dated]:
        """A folder such as `export 2024-06-01`, above the patient's, dates nothing."""
        above = self.text.rfind("/", 0, self.mentions[0].start) if self.mentions else -1
        rest = f"/{self.rest()}"
        return [
            each
            for each in self.dates
            if each.start > above or rest[each.start] + rest[each.end + 1] == "//"
            if born.isdisjoint(each.days) and not each.birth
        ]

    def is_dated_with_the_patient(self) -> bool:
        """Whether its only date is in the name of the patient's folder, as in `P1_20240103/`."""
        own = self.own_dates()
        end = self.text.find("/", self.mentions[0].end)
        start = self.text.rfind("/", 0, self.mentions[0].start)
        return bool(own) and all(start < each.start < end for each in own)


class Names:
    """Reads the paths of one hand-over."""

    def __init__(self, root: Path, roster: Roster, day_first: bool | None) -> None:
        self.root, self.roster, self.day_first = root, roster, day_first
        self.born: defaultdict[str, set[date]] = defaultdict(set)
        self.respelt: dict[str, str] = {}
        """The patients who were found under an id with other leading zeros, and that id."""
        self._distrusted: set[str] = set()
        self._spellings: defaultdict[Key, set[Key]] = defaultdict(set)

    def of_file(self, file: Path) -> Name:
        return Name(file.relative_to(self.root).as_posix(), self.roster, self.day_first)

    def of_folder(self, folder: Path) -> Name:
        return self.of_part(folder.relative_to(self.root).as_posix())

    def of_part(self, folders: str) -> Name:
        return Name(f"{folders}/", self.roster, self.day_first)

    def meet(self, paths: Iterable[Name]) -> None:
        """Take the ids that these paths have, and no other source, for patients."""
        for name in [path.stranger() for path in paths]:
            if name and not self.roster.exactly(key_of(name)):
                self.roster.add(name, name)

    def survey(self, files: Iterable[Path]) -> None:
        """Note what the paths say of each other, before any of them is believed."""
        for name in map(self.of_file, files):
            for mention in name.mentions[:1]:
                self._spellings[unpadded(mention.key)].add(mention.key)
            if dates := [each for each in name.own_dates() if each.days]:
                self.contradict(name, dates[-1].days)

    def contradict(self, name: Name, days: Set[date]) -> bool:
        """Distrust the dates of those folders that hold something of another day."""
        wrong = [each for each in name.own_dates() if each.days and days.isdisjoint(each.days)]
        self._distrusted.update(name.text[: each.end] for each in wrong)
        return bool(wrong)

    def day(self, name: Name, patient: str) -> date:
        """Raises `Doubt`."""
        dates = name.own_dates(self.born[patient])
        day = one_day(dates)
        if all(name.text[: each.end] in self._distrusted for each in dates if each.days):
            raise Doubt(
                "two dates",
                f"Its folder is named {day}, but holds files of other days. Move it out with its "
                "date in its name, or add a row for it to events.csv.",
            )
        return day

    def patient(self, name: Name) -> str:
        """Where paths have both 7 and 007, those may be two patients. Raises `Doubt`."""
        patient, first = name.patient(), name.mentions[0]
        if not first.exact:
            if len(self._spellings[unpadded(first.key)]) > 1:
                raise Doubt(
                    "several patients",
                    f"Other paths write {name.spelt(first)} with other leading zeros, so it may "
                    f"not be {patient}. {_ADD}",
                )
            self.respelt[patient] = name.spelt(first)
        return patient


def _overlap(one: Dated | Mention, other: Mention) -> bool:
    return one.start < other.end and other.start < one.end
