import pytest

from carepath.cohort.cohort import split_of
from carepath.cohort.episode import Episode
from imaging import discover, hashes
from tests.flags.records import day, decide, flagged, note, patient, rows_of, scan
from tests.helpers import Server, cli, summary, write_cohort

YEARS = 28 * 365


def cohort(folder, *patients):
    """Each patient is their scans, as the day of the entry, that of the header, and maybe an id."""
    episodes = [
        patient(f"p{n}", *(scan(folder, f"s{i}", *each) for i, each in enumerate(scans)))
        for n, scans in enumerate(patients)
    ]
    return write_cohort(folder, episodes)


@pytest.mark.parametrize(
    ("patients", "late"),
    [
        ([[(3, YEARS)]], ["p0/s0"]),
        ([[(3, 30)], [(4, 31)], [(5, 5)], [(6, 6)]], ["p1/s0"]),  # the cutoff is day 30
        ([[(3, 3), (40, YEARS)]], []),  # no task shows it
        ([[(3, 400), (3, 400)], [(3, 3)]], ["p0/s0", "p0/s1"]),  # one study shows no shift
        ([[(3, 903)], [(5, 905)], [(8, 908)]], []),
        ([[(3, 903)], [(5, 905)], [(8, 1300)]], ["p2/s0"]),
        ([[(3, 203), (9, 209)], [(3, 503), (9, 509)], [(4, 77)]], []),
        ([[(3, 203), (9, 209), (12, 900)], [(3, 503), (9, 509)]], ["p0/s2"]),
        ([[(3, 700)], [(5, 700)], [(8, 700)]], []),  # the day of the export
    ],
)
def test_a_later_header_is_flagged_unless_dates_are_shifted_alike(tmp_path, patients, late):
    found = flagged(cohort(tmp_path, *patients), tmp_path / "flags.csv")
    assert found == [(*name.split("/"), "scan_date") for name in late]


def test_day_numbers_are_held_against_the_first_scan(tmp_path):
    scans = [scan(tmp_path, "a", 0, 0) | {"at": 0}, scan(tmp_path, "b", 0, 400) | {"at": 3}]
    tasks = [task | {"cutoff": 30} for task in patient("p")["tasks"]]
    words = write_cohort(tmp_path, [{"id": "p", "timeline": scans, "tasks": tasks}])
    assert flagged(words, tmp_path / "flags.csv") == [("p", "b", "scan_date")]


@pytest.mark.parametrize(
    ("ids", "strangers"),
    [("A A B", "s2"), ("A B", "s0 s1"), ("X p0", "s0"), ("007 7", ""), ("A ", "")],
)
def test_the_scan_of_another_patient_is_named(tmp_path, ids, strangers):
    words = cohort(tmp_path, [(n, n, who) for n, who in enumerate(ids.split(" "))])
    found = flagged(words, tmp_path / "flags.csv")
    assert found == [("p0", name, "two_patients") for name in strangers.split()]


def test_texts_whose_dates_are_shifted_alike_are_left_alone(tmp_path):
    notes = [note(f"Seen on {day(at + 500)}.", f"n{at}", at) for at in (1, 9)]
    later = note(f"Seen on {day(900)}.", "later", 12)
    words = write_cohort(tmp_path, [patient("a", *notes), patient("b", *notes, later)])
    assert flagged(words, tmp_path / "flags.csv") == [("b", "later", "later_date")]


@pytest.mark.parametrize(("decision", "pictures"), [("drop", 4), ("keep", 6)])
def test_a_clinical_run_stops_before_any_call_until_it_is_decided(tmp_path, decision, pictures):
    words = cohort(tmp_path / "c", [(1, 1), (2, 2), (3, YEARS, "MRN-2")])
    file, out = tmp_path / "c/flags.csv", tmp_path / "run"
    with Server() as server:
        command = ("run", *words, *server.words, "arms=[full]", f"out={out}")
        stopped = cli(*command)
        assert stopped.code == 2 and "p0/s2: scan_date" in stopped.err
        assert not server.received and not out.exists()
        assert cli("check", *words, "--flags", file).code == 2
        assert [row["quote"] for row in rows_of(file)] == [
            "Patient ID MRN-2",
            f"Study date {day(YEARS)}",
        ]
        decide(file, lambda row: {"decision": decision})
        assert cli(*command).code == 0
    assert str(server.received[0].json).count("data:image") == pictures
    assert "unflagged" not in summary(out)["arms"]["full"]
    assert b"MRN-" not in (out / "run.sqlite").read_bytes()


def test_a_public_cohort_is_scored_apart_and_its_headers_are_read_once(tmp_path, monkeypatch):
    late = patient("p", scan(tmp_path, "s", 3, YEARS)) | {"source": "public"}
    monkeypatch.setattr(hashes, "_FRESH_NS", 0)  # a file that was just written is never cached
    reads, read = [], discover.read_headers
    monkeypatch.setattr(discover, "read_headers", lambda *a: reads.append(a) or read(*a))
    done = cli("run", *write_cohort(tmp_path, [late]), "model=random", f"out={tmp_path / 'run'}")
    assert done.code == 0 and "scan_date 2" in done.out + done.err and len(reads) == 1


@pytest.mark.parametrize("decision", ["drop", "keep"])
def test_the_scans_of_worked_examples_stop_a_run_too(tmp_path, decision):
    names = [f"p{n}" for n in range(12)]
    dev = [n for n in names if split_of(Episode.model_validate(patient(n))) == "dev"]
    late = patient(dev[0], scan(tmp_path / "c", "s", 3, YEARS))
    words = write_cohort(tmp_path / "c", [late, *(patient(n) for n in names if n not in dev)])
    words, file = (*words, "prompt.examples=1", "arms=[full]"), tmp_path / "c/flags.csv"
    with Server() as server:
        command = ("run", *words, *server.words, f"out={tmp_path / 'run'}")
        stopped = cli(*command)
        assert stopped.code == 2 and f"{dev[0]}/s: scan_date" in stopped.err
        assert not server.received
        assert flagged(words, file) == [(dev[0], "s", "scan_date")]
        decide(file, lambda row: {"decision": decision})
        assert cli(*command).code == 0
    assert ("data:image" in str(server.received[0].json)) is (decision == "keep")
