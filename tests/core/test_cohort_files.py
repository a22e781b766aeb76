"""Whatever a cohort folder holds is read or named, in the encoding that it was saved in."""

import hashlib
import json
import os
import random
from itertools import pairwise

import pytest

from carepath._util.files import read_text
from carepath.benchmarks.vqa.cohort import Vqa
from carepath.cohort.cohort import load_cohort
from carepath.cohort.folder import Demo, Folder
from carepath.cohort.tables import Tables
from carepath.errors import InputError
from tests.helpers import cli, episode, summary, write_cohort, write_picture
from tests.tables.samples import EVENTS, TASKS, changed, write_tables


def load(path, **keys):
    return load_cohort(Folder(path=path, **keys))


def write_patient(file, name, **keys):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(episode(name, **keys)))


def made_up_folder(root, outside, rng):
    """Returns the patients that must be read, and the paths that must be named, and whether any of
    those may hold a patient."""
    folders, patients, named, lost = [root], {"first"}, set(), False
    write_patient(root / "first.yaml", "first")
    for number in range(rng.randrange(25)):
        name = f"{rng.choice(['p', 'a b', '患者', '-x', 'v1.2', '[q]'])}{number}"
        parent = rng.choice(folders)
        place = parent / name
        match rng.randrange(14):
            case 0 | 1:
                place.mkdir()
                folders.append(place)
                continue
            case 2 | 3:
                ending = rng.choice([".yaml", ".YAML", ".Yml", ".json", ".JSONL"])
                write_patient(parent / f"{name}{ending}", name)
                patients.add(name)
                continue
            case 4:
                place = parent / f"{name}{rng.choice(['', '.yaml.txt', '.ndjson', '.yaml '])}"
                write_patient(place, name)
                lost = True
            case 5:
                place = parent / f"{rng.choice(['.', '~$'])}{name}.yaml"
                write_patient(place, name)
            case 6:
                place = parent / f"{name}{rng.choice(['.yaml', '.jsonl'])}"
                wrapped = json.dumps({"episodes": [episode(name)]})
                place.write_text(text := rng.choice(["", "\n", '{"patient": 1}', wrapped]))
                lost |= text != '{"patient": 1}'
            case 7:
                place.symlink_to(target := rng.choice([place, parent / "gone", *folders]))
                lost |= target not in folders
            case 8:
                write_patient(outside / name / "p.yaml", name)
                place.symlink_to(outside / name)
                lost = True
            case 9:
                place = parent / f".{name}"
                write_patient(place / "p.yaml", name)
                if rng.random() < 0.5:
                    (parent / name).symlink_to(place)
                    patients.add(name)
            case 10:
                write_patient(place / rng.choice(["p.yaml", "images/p.yaml"]), name)
                patients.add(name)
                for own in ("summary.json", "answers.jsonl", f"images/{'a' * 64}.png"):
                    write_patient(place / own, "no patient")
                (place := place / "run.sqlite").touch()
            case 11:
                write_patient(parent / rng.choice(["License", "README"]) / f"{name}.json", name)
                patients.add(name)
                continue
            case 12 | 13:
                place = parent / f"{name}{rng.choice(['.txt', '.nii.gz', '.zip', '.json.gz'])}"
                place.write_text("To do: tasks for next week")
                lost |= place.name.endswith((".zip", ".json.gz"))
        named.add(place)
    return patients, named, lost


def test_patients_read_and_files_named_are_all_that_is_there(tmp_path):
    for seed in range(120):
        root = tmp_path / str(seed) / "cohort"
        patients, named, lost = made_up_folder(root, root.parent / "outside", random.Random(seed))
        cohort = load(root)
        warnings = cohort.findings.warnings
        assert sorted(cohort.ids) == sorted(patients), seed
        assert len(warnings) == len(named), seed
        assert bool(cohort.findings.notes) == lost, seed
        assert all(any(text.startswith(f"{path} ") for text in warnings) for path in named), seed


def test_a_linked_folder_of_patients_is_named_before_and_after_the_run(tmp_path):
    words = write_cohort(tmp_path / "cohort", [episode()])
    write_patient(tmp_path / "more" / "p2.yaml", "p2")
    (tmp_path / "cohort" / "site-b").symlink_to(tmp_path / "more")
    outcome = cli("run", *words, "model=random", "limit=1", f"out={tmp_path / 'run'}")
    assert "site-b is a link that leaves the cohort folder" in outcome.err
    assert "Patients may be missing" in str(summary(tmp_path / "run")["warnings"])


@pytest.mark.parametrize("target", ["gone.yaml", "p2.yaml"])
def test_an_episode_file_that_leads_nowhere_is_a_fault(tmp_path, target):
    write_cohort(tmp_path, [episode()])
    (tmp_path / "p2.yaml").symlink_to(target)
    with pytest.raises(InputError, match=r"p2\.yaml: this link leads nowhere"):
        load(tmp_path)


def test_an_unreadable_folder_is_named(tmp_path, monkeypatch):
    write_cohort(tmp_path, [episode()])
    write_patient(tmp_path / "locked" / "p2.yaml", "p2")
    scandir = os.scandir

    def refuse(folder):  # permissions do not bind root, who may be running the tests
        if folder == tmp_path / "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse)
    assert "locked cannot be read (Permission denied)" in load(tmp_path).findings.warnings[0]


def test_a_stray_first_record_does_not_hide_the_patients_below(tmp_path):
    write_cohort(tmp_path, [episode()])
    write_cohort(tmp_path / "more", [{"exported": "today"}, episode("p2")])
    with pytest.raises(InputError, match=r"more/episodes\.jsonl, line 1"):
        load(tmp_path)


def test_scans_their_sidecars_and_litter_need_no_warning(tmp_path):
    write_cohort(tmp_path, [episode(picture="one\\t1.png"), episode("p2", picture="two")])
    for name in ("one/t1.png", "two/deep/1.png", "three/t1.png"):
        write_picture(tmp_path / name)
    for name in ("one/t1.json", "two/info.json", "README.md", ".DS_Store", "._p.yaml"):
        (tmp_path / name).write_text('{"EchoTime": 0.01}')
    [warning] = load(tmp_path).findings.warnings
    assert warning.startswith(str(tmp_path / "three" / "t1.png"))
    assert load_cohort(Demo()).findings.warnings == []


def as_snapshot(folder, cache, *, shared=False):
    """The folder's files as huggingface_hub keeps them, with or without its cache-wide store."""
    repository = cache / "datasets--site--cohort"
    snapshot = repository / "snapshots" / ("c0" * 20)
    for file in filter(os.path.isfile, folder.rglob("*")):
        name = hashlib.sha256(file.read_bytes()).hexdigest()
        chain = [snapshot / file.relative_to(folder), repository / "blobs" / name]
        chain += [cache / "blobs" / name[:2] / name] * shared
        for path in chain:
            path.parent.mkdir(parents=True, exist_ok=True)
        chain[-1].write_bytes(file.read_bytes())
        for link, target in pairwise(chain):
            link.symlink_to(os.path.relpath(target, link.parent))
    return snapshot


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("kind", ["folder", "tables"])
def test_a_hugging_face_snapshot_is_played_with_its_scans(tmp_path, kind, shared):
    write_picture(tmp_path / "data" / "scans" / "p1" / "1.png")
    if kind == "folder":
        write_cohort(tmp_path / "data", [episode(picture="scans/p1")])
    else:
        write_tables(tmp_path / "data", changed(EVENTS, 1, path="scans/p1/1.png"))
    snapshot = as_snapshot(tmp_path / "data", tmp_path / "hub", shared=shared)
    words = [f"cohort={kind}", f"cohort.path={snapshot}", f"out={tmp_path / 'run'}"]
    outcome = cli("run", *words, "model=random")
    assert outcome.code == 0 and "passed over" not in outcome.err
    assert len(list((tmp_path / "run" / "images").iterdir())) == 1


@pytest.mark.parametrize("way", ["link", "linked blob", "other repository", "blob", "all blobs"])
def test_a_snapshot_reaches_nothing_else(tmp_path, way):
    name = {"blob": "../../blobs/ab12", "all blobs": "blobs"}.get(way, "scan.png")
    write_cohort(tmp_path / "data", [episode(picture=name)])
    snapshot = as_snapshot(tmp_path / "data", tmp_path / "hub")
    blobs = snapshot.parents[1] / "blobs"
    picture = write_picture(tmp_path / "hub" / "private.png")
    other = tmp_path / "hub" / "datasets--site--other" / "blobs" / "ab12"
    other.parent.mkdir(parents=True)
    for copy in (other, blobs / "ab12"):
        copy.write_bytes(picture.read_bytes())
    (blobs / "cd34").symlink_to(picture)
    targets = {"link": picture, "linked blob": blobs / "cd34", "other repository": other}
    if way != "blob":
        (snapshot / name).symlink_to(targets.get(way, blobs))
    with pytest.raises(InputError, match="leaves the cohort folder"):
        load(snapshot)


def saved(folder, text, encoding):
    data = episode()
    data["timeline"][0]["text"] = text
    folder.mkdir(exist_ok=True)
    (folder / "p.json").write_bytes(json.dumps(data, ensure_ascii=False).encode(encoding))
    return folder


def first_text(cohort):
    return next(iter(cohort)).timeline[0].text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("비인두암 의심", "EUC-KR"), ("Guz węzła", "cp1250"), ("鼻咽癌の疑い", "sjis"), ("男", "gbk")],
)
def test_text_is_read_in_the_encoding_that_is_named(tmp_path, text, encoding):
    events = [["patient", "date", "text"], ["007", "2024-01-03", text]]
    write_tables(tmp_path, events, TASKS[:2], encoding=encoding)
    for cohort in (
        load_cohort(Tables(path=tmp_path, encoding=encoding)),
        load(saved(tmp_path / "plain", text, encoding), encoding=encoding),
        load(saved(tmp_path / "marked", text, "utf-8-sig"), encoding=encoding),
    ):
        assert first_text(cohort) == text
        assert cohort.findings.warnings == cohort.findings.notes == []


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("비인두암 의심", "cp949"), ("男", "gbk"), ("µg", "cp1252"), ("plain", "utf-16-le")],
)
def test_no_encoding_is_guessed(tmp_path, text, encoding):
    write_tables(tmp_path)
    (tmp_path / "events.csv").write_bytes(f"patient,date,text\n007,3,{text}".encode(encoding))
    (tmp_path / "q.csv").write_bytes(f"image,question,answer\n,Q?,{text}".encode(encoding))
    for source, name in [
        (Folder(path=saved(tmp_path / "folder", text, encoding)), "p.json"),
        (Tables(path=tmp_path), "events.csv"),
        (Vqa(path=tmp_path / "q.csv"), "q.csv"),
    ]:
        with pytest.raises(InputError, match=f"{name} is not utf-8 text.*cohort.encoding=NAME"):
            load_cohort(source)
    [question] = load_cohort(Vqa(path=tmp_path / "q.csv", encoding=encoding))
    assert question.tasks[0].answer == text


@pytest.mark.parametrize(
    ("text", "saved_as", "named"),
    [
        ("鼻咽癌症", "utf-8", "gbk"),
        ("5 µg", "utf-8", "cp1252"),
        ("plain", "utf-8", "utf-16-le"),
        ("女", "gbk", "gbk"),  # these two bytes are Ů in UTF-8
    ],
)
def test_a_file_with_two_readings_is_refused(tmp_path, text, saved_as, named):
    with pytest.raises(InputError, match=r"p\.json could be UTF-8 text.*UTF-8 with BOM"):
        load(saved(tmp_path, text, saved_as), encoding=named)


@pytest.mark.parametrize(("text", "named"), [("plain", "gbk"), ("鼻咽癌", "iso2022_jp")])
def test_a_file_of_ascii_bytes_has_one_reading(tmp_path, text, named):
    assert first_text(load(saved(tmp_path, text, named), encoding=named)) == text


def test_a_file_outside_a_cohort_must_be_unicode(tmp_path):
    (tmp_path / "prompt.txt").write_bytes("café au lait".encode("cp1252"))
    with pytest.raises(InputError, match=r"prompt.txt is not utf-8 text. Save it as UTF-8\.$"):
        read_text(tmp_path / "prompt.txt")


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ("utf8", "p.json is not utf-8 text"),
        ("korean-ish", "cohort.encoding: 'korean-ish' is no text encoding"),
        ("base64", "cohort.encoding: 'base64' is no text encoding"),
    ],
)
def test_a_wrong_encoding_is_refused(tmp_path, named, message):
    saved(tmp_path, "의심", "euc-kr")
    outcome = cli("check", "cohort=folder", f"cohort.path={tmp_path}", f"cohort.encoding={named}")
    assert outcome.code == 2 and message in outcome.err
