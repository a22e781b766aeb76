"""Small clinical cohorts, and their flags as a person handles them."""

import csv
from datetime import date, timedelta

from tests.helpers import cli
from tests.imaging.exports import save, series

START = date(2024, 1, 10)


def day(number):
    return START + timedelta(days=number)


def patient(name, *entries, cutoff=30):
    staging = {"id": "t", "phase": "staging", "question": "What is the T category?"}
    staging |= {"options": ["T1", "T2", "T3"], "answer": "C"}
    plan = {"id": "plan", "phase": "treatment", "question": "Which treatment?", "answer": "A"}
    plan |= {"options": ["Surgery", "Chemoradiotherapy"]}
    tasks = [task | {"cutoff": str(day(cutoff))} for task in (staging, plan)]
    return {"id": name, "timeline": [note("Referred.", "referral"), *entries], "tasks": tasks}


def note(text, name="note", at=0):
    return {"id": name, "at": str(day(at)), "kind": "note", "text": text}


def scan(folder, name, at, header, who="MRN-1"):
    path = f"scans/{len(list(folder.glob('scans/*')))}"
    save(folder / path, series((10, 20), StudyDate=f"{day(header):%Y%m%d}", PatientID=who))
    return {"id": name, "at": str(day(at)), "kind": "imaging", "path": path}


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def flagged(words, file):
    cli("check", *words, "--flags", file)
    return [(row["episode"], row["entry"], row["code"]) for row in rows_of(file)]


def decide(file, change, encoding="utf-8", **dialect):
    """`change` gives a row's new cells."""
    rows = [row | change(row) for row in rows_of(file)]
    with file.open("w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
