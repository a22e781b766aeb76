"""A work-up with consequences: each test on offer has a price, and a result only if ordered."""

from carepath.synth.cases import Person
from carepath.synth.tasks import Task, tests_on_record
from carepath.synth.timeline import Record, distant_staging
from carepath.synth.wording import read_data

PRICES_NOTICE = "Their prices are illustrative, and from no fee schedule."
_SUBJECTS = {
    "biopsy": ("histology-", "stains-"),
    "mri": ("mri-baseline-",),
    "pet": ("distant-",),
    "ct_bone": ("distant-",),
}
"""How the ids of a test's entries begin, if not with its own name."""
_NEEDLESS = ("neck_biopsy", "markers", "puncture")
_TAKEN, _BACK = 5, 9  # days, for tests that the guidelines would not order


def not_offered(person: Person) -> set[str]:
    """A centre has one way of staging, since a task cannot need either of two entries."""
    return {"pet", "ct_bone"} - {person.distant_test}


def add_orders(record: Record, workup: Task) -> None:
    """The work-up leaves strict success, since its consequences and its cost judge it."""
    workup["role"] = "none"
    done, letters = tests_on_record(record.person), {t: x for x, t in workup["options"].items()}
    _add_results(record, done)
    for test, text in record.writer.terms("test").items():
        if text not in letters:
            continue
        if test in _SUBJECTS:
            entries = [e for e in record.entries if f"{e['id']}-".startswith(_SUBJECTS[test])]
        else:
            name = f"{test}-repeat" if test in done else test
            entries = [e for e in record.entries if e["id"] == name]
        for entry in entries:
            entry["ordered_by"] = {"task": workup["id"], "option": letters[text]}
        entries[0]["cost"] = read_data("prices")[test]


def _add_results(record: Record, done: set[str]) -> None:
    """For the tests that the record lacks. None says anything new about the disease."""
    if not record.person.has_carcinoma:
        distant_staging(record)
    for test in _NEEDLESS:
        record.add(test, _TAKEN, record.writer.note(test), back=_BACK)
    for first in [entry for entry in record.entries if entry["id"] in done]:
        record.add(first["id"], _TAKEN, first["text"], id_=f"{first['id']}-repeat", back=_BACK)
