"""An export and two sheets that were written by hand, from `scan` to a finished run."""

import numpy as np

from tests.helpers import Server, cli, summary
from tests.imaging.exports import instance, save

EVENTS = """\
patient,date,available_at,kind,label,text,path,series
001,2024-01-03,,note,Referral,"Nosebleeds, and a lump in the left neck.",,
001,2024-01-10,,imaging,MRI with and without contrast,,export/001,3+5
001,2024-01-11,2024-01-16,pathology,Biopsy,Non-keratinising carcinoma.,,
002,2024-02-05,,note,Referral,A blocked right ear for two months.,,
002,2024-02-09,,imaging,Contrast T1 MRI,,export/002,
002,2024-02-12,2024-02-20,pathology,Biopsy,Lymphoid hyperplasia.,,
"""
TASKS = """\
patient,task,phase,cutoff,question,options,answer
001,finding,diagnosis,2024-01-12,What is most likely?,Carcinoma | A benign change,Carcinoma
001,next,treatment,2024-01-17,What comes next?,Staging and radiotherapy | Observation,A
002,finding,diagnosis,2024-02-13,What is most likely?,Carcinoma | A benign change,A benign change
002,next,treatment,2024-02-21,What comes next?,Staging and radiotherapy | Observation,B
"""
SCANNED = """\
2 volumes
  series  kind  plane  size      spacing, mm  description
patient 001, 2024-01-10
  3       MR    axial  64x64x12  1x1x5        T2
  5       MR    axial  64x64x12  1x1x5        T1+C
"""
COHORT = "cohort=tables cohort.path=clinic"
COMMANDS = [
    "scan clinic/export/001 --sheet sheet.png",
    f"check {COHORT}",
    f"show {COHORT} episode=001 task=finding out=shown",
    f"run {COHORT} model=openai model.name=my-model model.base_url=URL out=runs/clinic",
]


def export(folder, patient, day, descriptions):
    for number, description in descriptions.items():
        elements = {"SeriesNumber": number, "SeriesInstanceUID": f"1.2.{number}"}
        elements |= {"PatientID": patient, "StudyDate": day, "SeriesDescription": description}
        ramp = np.arange(64 * 64).reshape(64, 64)
        slices = [instance(ramp + z, (0, 0, 5 * z), **elements) for z in range(12)]
        save(folder / patient, slices, prefix=f"S{number}-")


def test_from_an_export_and_two_sheets_to_a_finished_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export(tmp_path / "clinic/export", "001", "20240110", {3: "T2", 5: "T1+C"})
    export(tmp_path / "clinic/export", "002", "20240209", {4: "T1+C"})
    for name, table in zip(("events", "tasks"), (EVENTS, TASKS), strict=True):
        (tmp_path / f"clinic/{name}.csv").write_text(table)

    with Server(lambda received: "Answer: A") as server:
        scan, check, show, run = outcomes = [
            cli(*command.replace("URL", server.url).split()) for command in COMMANDS
        ]

    assert [outcome.code for outcome in outcomes] == [0] * 4, outcomes
    assert scan.out == SCANNED
    assert (tmp_path / "sheet.png").is_file()
    assert "No faults found." in check.out
    assert "Biopsy (result pending)" in show.out and "keratinising" not in show.out
    assert len(list((tmp_path / "shown").glob("*.png"))) == 16
    assert "runs/clinic/report.html" in run.out
    arms = summary(tmp_path / "runs/clinic")["arms"]
    assert list(arms) == ["full", "no_images"]
    strict = arms["full"]["metrics"]["strict"]
    assert (strict["k"], strict["n"]) == (1, 2)  # A is right for patient 001 alone
