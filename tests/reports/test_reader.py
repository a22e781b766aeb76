"""`model=human`, as a reader meets it."""

import io
import json
import math

import nibabel
import numpy as np
import pytest
from PIL import Image

from carepath import open_run
from carepath.answers import Form
from carepath.models.human.shown import shown_messages
from carepath.request import Message, Request
from carepath.store.store import Store
from imaging import Picture
from imaging.records import Place
from tests.helpers import (
    Response,
    Server,
    answers,
    cli,
    doc_commands,
    episode,
    summary,
    task,
    write_cohort,
    write_picture,
)
from tests.reports.runs import cohort, replay, serving
from tests.reports.test_served import expect, fetch
from tests.rubrics.judged import question


def reading(folder, episodes, *words):
    played = write_cohort(folder / "cohort", episodes)
    return serving("run", *played, "model=human", "arms=[full]", f"out={folder / 'run'}", *words)


def begin(page, link):
    page.goto(link)
    page.get_by_role("button", name="Begin").click()


def submit(page):
    page.get_by_role("button", name="Submit final answer").click()


@pytest.mark.browser
def test_a_person_plays_pauses_resumes_and_is_compared_with_a_model(tmp_path, page):
    def answer(task, letter):
        expect(page.locator(".question")).to_have_text(f"Question {task}?")
        page.check(f"[type=radio][value={letter}]")
        page.get_by_role("button", name="Submit final answer").click()

    [documented, _] = doc_commands("docs/human.md")
    command = [*documented, *cohort(tmp_path / "cohort"), "limit=1", f"out={tmp_path / 'reader'}"]
    with serving(*command) as (link, process):
        page.goto(link)
        page.get_by_role("button", name="Begin").click()
        expect(page.locator(".scroller img")).to_have_js_property("naturalWidth", 32)
        first = json.loads(fetch(link, "task")[1])
        assert first.keys() == {"state", "ticket", "patient", "patients", "messages", "form"}
        assert first["form"].keys() == {"kind", "options", "fields"}
        assert "Clearance" not in json.dumps(first) + page.content()
        answer("dx", "A")
        expect(page.locator(".latest")).to_contain_text("Clearance 90")
        assert fetch(link, "answer", {"ticket": first["ticket"], "value": "B"})[0] == 409
        page.get_by_label("Comment").fill("Unsure")
    assert process.returncode == 130
    expect(page.locator("h1")).to_have_text("Paused")
    expect(page.locator(".notice .own")).to_have_text("Unsure")

    with serving(*command) as (link, process):
        page.goto(link)
        page.get_by_role("button", name="Begin").click()
        answer("rx", "B")
        answer("extra", "A")
        expect(page.locator("h1")).to_have_text("Finished")
        assert process.wait(30) == 0
    assert [row["answer"] for row in answers(tmp_path / "reader")] == ["A", "B", "A"]
    assert summary(tmp_path / "reader")["arms"]["full"]["metrics"]["strict"]["k"] == 0
    with Store(tmp_path / "reader") as store:
        assert all(call.reply.details["reading_seconds"] > 0 for call in store.all_calls())
    compared = cli("compare", tmp_path / "reader", replay(tmp_path), "--overlap", "--json")
    strict = next(c for c in json.loads(compared.out)["contrasts"] if c["metric"] == "strict")
    assert strict["delta"] == 1


@pytest.mark.browser
def test_a_person_is_shown_what_they_ordered_and_nothing_else(tmp_path, page):
    timeline = [
        {"id": x, "at": 3, "kind": "lab", "label": f"Assay {x}", "cost": 5, "text": f"Result {x}."}
        | {"ordered_by": {"task": "dx", "option": x}}
        for x in "AB"
    ]
    with reading(tmp_path, [episode(timeline=timeline)]) as (link, _):
        begin(page, link)
        page.check("[type=radio][value=B]")
        submit(page)
        expect(page.locator(".latest")).to_contain_text("Result B.")
        assert "Assay A" not in str(fetch(link, "task")[1]) + page.content()


@pytest.mark.parametrize("arms", ["[gold_history]", "[full,no_images]"])
def test_a_person_gets_no_gold_and_no_second_look(arms, tmp_path):
    words = [*cohort(tmp_path / "cohort"), "model=human", f"arms={arms}"]
    outcome = cli("run", *words, f"out={tmp_path / 'run'}")
    assert outcome.code == 2 and "reader" in outcome.err


@pytest.mark.browser
def test_none_of_these_is_an_answer_and_an_error_is_not_called_finished(tmp_path, page):
    tasks = [task("dx", "diagnosis", 0, answer=[]), task("rx", "treatment", 0, answer=["A"])]
    late = episode("p2", picture="late.png")
    picture = write_picture(tmp_path / "cohort/late.png", size=(300, 300))
    with reading(tmp_path, [episode(tasks=tasks), late]) as (link, process):
        begin(page, link)
        submit(page)  # nothing is ticked, so nothing is sent
        page.check("[value=B]")
        page.get_by_label("None of these").check()
        expect(page.locator("[value=B]")).not_to_be_checked()
        submit(page)
        expect(page.locator("main")).to_contain_text("Question rx?")
        picture.write_bytes(b"")
        page.check("[value=A]")
        submit(page)
        expect(page.locator("h1")).to_have_text("Stopped by an error")
        assert process.wait(30) == 2
    rows = open_run(tmp_path / "run").answers[:2]
    assert (list(rows.answer), list(rows.correct)) == ([[], ["A"]], [True, True])


@pytest.mark.browser
def test_a_reader_who_passes_has_abstained(tmp_path, page):
    with reading(tmp_path, [episode(tasks=[task("dx", "diagnosis", 0, answer=[])])]) as (link, run):
        begin(page, link)
        page.get_by_label("I cannot answer").check()
        submit(page)
        assert run.wait(60) == 0
    rows = open_run(tmp_path / "run").answers
    assert (list(rows.status), list(rows.correct)) == (["abstained"], [False])


def write_block(path, slices):
    """A field of 50 by 80 mm in voxels of 0.5 by 2, with a bright block of 15 by 20 mm."""
    voxels = np.zeros((100, 40, slices), np.int16)
    voxels[35:65, 15:25] = 1000
    path.parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels, np.diag([0.5, 2, 5, 1])), path)
    return path.name


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def on_screen(page, pane):
    """What a pane's stage shows, and where its corner is."""
    expect(pane.locator("img")).to_have_js_property("complete", True)
    box = pane.locator(".stage").bounding_box()
    return Image.open(io.BytesIO(page.screenshot(clip=box))).convert("L"), (box["x"], box["y"])


def measure_block(page, pane):
    """The length of its diagonal by the ruler, and on the screen."""
    shown, (x, y) = on_screen(page, pane)
    left, top, right, bottom = shown.point(lambda grey: 255 * (grey > 127)).getbbox()
    drag(page, (x + left, y + top), (x + right, y + bottom))
    number, unit = pane.locator(".ruler text").text_content().split()
    page.keyboard.press("Delete")
    return float(number), unit, math.hypot(right - left, bottom - top)


@pytest.mark.browser
def test_a_reader_scrolls_visits_together_and_measures_a_known_length(tmp_path, page):
    t1, t2, later = (write_block(tmp_path / f"cohort/{i}.nii", n) for i, n in enumerate((4, 4, 8)))
    photo = write_picture(tmp_path / "cohort/photo.png", (100, 100, 100), (60, 80)).name
    timeline = [
        {"id": "a", "at": 0, "kind": "imaging", "path": [t1, t2]},
        {"id": "b", "at": 1, "kind": "imaging", "label": "MRI", "path": later},
        {"id": "c", "at": 1, "kind": "imaging", "label": "Photograph", "path": photo},
    ]
    panes, places = page.locator(".pane"), page.locator(".pane output")
    with reading(tmp_path, [episode(timeline=timeline)]) as (link, _):
        begin(page, link)
        names = [
            "Day 0 · Imaging · sequence 1",
            "Day 0 · Imaging · sequence 2",
            "Day 1 · MRI",
            "Day 1 · Photograph",
        ]
        expect(panes.locator("b")).to_have_text(names)
        expect(page.locator(".question")).to_be_in_viewport()
        for key in ("Home", "ArrowDown", "l", "ArrowDown"):
            page.keyboard.press(key)
        expect(places).to_have_text(["3 / 4", "2 / 4", "4 / 8", "1 / 1"])

        # The block's diagonal is 25 mm, by 15, 20, 25.
        page.keyboard.press("r")
        page.keyboard.press("Enter")
        length, unit, small = measure_block(page, panes.first)
        assert (length, unit) == (pytest.approx(25, abs=0.4), "mm")
        page.keyboard.type("++")
        length, unit, large = measure_block(page, panes.first)
        assert (length, unit, large) == (
            pytest.approx(25, abs=0.3),
            "mm",
            pytest.approx(2 * small, abs=4),
        )

        page.keyboard.press("Escape")
        box = panes.last.locator("img").bounding_box()
        drag(
            page,
            (box["x"] + 0.1, box["y"] + 0.1),
            (box["x"] + box["width"], box["y"] + box["height"]),
        )
        expect(panes.last.locator(".ruler text")).to_have_text("100 px")
        expect(panes.last).to_contain_text("scale unknown")
        page.keyboard.press("Delete")
        for key in ["Shift+ArrowLeft"] * 10 + ["Shift+ArrowUp"] * 12:
            page.keyboard.press(key)
        shown, _ = on_screen(page, panes.last)
        # Window 155 and level 67.5 take grey 100 to 255 * (100 + 10) / 155.
        assert shown.getpixel((shown.width // 2, shown.height // 2)) == pytest.approx(181, abs=1)


@pytest.mark.browser
def test_a_readers_work_outlasts_a_reload_a_slip_and_a_second_tab(tmp_path, page):
    visits = {0: ("T1", "T2", "FLAIR"), 1: ("FLAIR", "T1")}
    timeline = [
        {"id": f"{x}-{day}", "at": day, "kind": "imaging", "label": x}
        | {"path": write_block(tmp_path / f"cohort/{x}-{day}.nii", 2)}
        for day, names in visits.items()
        for x in names
    ]
    tasks = [task("dx", "diagnosis", 1, answer=["A"]), question("rx", "treatment")]
    rulers, typed = page.locator(".ruler text"), page.get_by_label("Answer", exact=True)
    with Server(lambda _: Response(401)) as refusing:
        judge = [word.replace("model", "judge", 1) for word in refusing.words]
        with reading(tmp_path, [episode(timeline=timeline, tasks=tasks)], *judge) as (link, run):
            begin(page, link)
            expect(page.locator(".pane:visible")).to_have_count(5)
            boxes = [pane.bounding_box() for pane in page.locator(".pane").all()]
            assert [box["x"] for box in boxes[3:]] == [boxes[2]["x"], boxes[0]["x"]]

            page.keyboard.press("r")
            x, y = (boxes[0]["x"] + boxes[0]["width"] / 2, boxes[0]["y"] + boxes[0]["height"] / 2)
            drag(page, (x, y), (x + 20, y + 20))
            length = rulers.text_content()
            page.keyboard.press("c")
            expect(rulers).to_have_count(0)
            page.keyboard.press("Control+z")
            page.check("[value=B]")
            page.keyboard.press("c")
            page.reload()
            expect(page.locator("[value=B]")).to_be_checked()
            expect(rulers).to_have_text([length])
            submit(page)
            typed.fill("Order an MRI. 同意")
            expect(rulers).to_have_text([length])
            page.reload()
            expect(typed).to_have_value("Order an MRI. 同意")

            second = page.context.new_page()
            with second.expect_request("**/watch/*"):
                begin(second, link)
            second.get_by_label("Answer", exact=True).fill("A biopsy.")
            assert second.evaluate("ask('task')")["state"] == "asking"  # so its watch has arrived
            submit(page)
            expect(second.locator("h1")).to_have_text("Already answered")
            expect(second.locator(".notice .own")).to_have_text("A biopsy.")
            expect(page.locator("h1")).to_have_text("All questions answered")
            assert run.wait(30) != 0 and refusing.received
    with Store(tmp_path / "run") as store:
        assert [call.reply.text for call in store.all_calls()][1:] == ["Order an MRI. 同意"]


def test_a_reader_cannot_undo_shuffled_slices(tmp_path):
    scan = [write_block(tmp_path / f"cohort/{name}.nii", 8) for name in ("t1", "t2")]
    with reading(tmp_path, [episode(picture=scan)], "arms=[shuffled_slices]") as (link, _):
        [message] = json.loads(fetch(link, "task")[1])["messages"]
    pictures = [part for part in message["parts"] if not isinstance(part, str)]
    assert [picture.pop("image") for picture in pictures] == list(range(16))
    assert all(picture == pictures[0] for picture in pictures)


def test_a_sequence_has_a_name_only_if_a_model_would_be_told_it(tmp_path):
    t1, flair = (
        Picture("", tmp_path, "image/png", 8, 8, place=Place(sequence, name, 1, 1))
        for sequence, name in enumerate(("T1", "FLAIR"), 1)
    )
    message = Message("user", ("[Day 3] Imaging: MRI\n\nT1", t1, flair, "Question: Which?"))
    request = Request("p1", "dx", "full", 0, (message,), Form("open"))
    [shown] = shown_messages(request, request.form)
    assert [part["title"] for part in shown["parts"][1:3]] == ["MRI · T1", "MRI · sequence 2"]
