"""Three synthetic patients, one of whom is all markup, and runs with known results."""

import base64
import re
import signal
import zlib
from contextlib import contextmanager

import openpyxl
import pypdf

from tests.helpers import cli, episode, spawn, task, write_cohort, write_picture
from tests.rubrics.judged import write_rows

MARKUP = "</script><script>alert(1)</script><img src=x onerror=alert(2)>"
ODD_ID = f"=1+1 鼻咽 {MARKUP}"
GIVEN = {"p1": "AAB", "p2": "BAA", ODD_ID: "AAA"}
TASKS = [task("dx", "diagnosis", 2), task("rx", "treatment", 9), task("extra", "other", 9)]


def cohort(folder):
    """Every gold is A. `extra` does not count in strict success."""
    slices = [write_picture(folder / f"{n}.png", (60 * n, 0, 0)).name for n in range(3)]
    episodes = [
        episode(name, picture=slices, tasks=TASKS, strata={"site": site})
        for name, site in zip(GIVEN, ("north", "north", "=2+2"), strict=True)
    ]
    episodes[2]["timeline"][0]["text"] = f"转诊：颈部肿块。{MARKUP}"
    return write_cohort(folder, episodes)


def replay(folder, given=GIVEN, *words, name="run"):
    """`given` has a letter for each task, or - for no reply. Without images the answer is C."""
    rows = [
        {"episode": patient, "task": asked["id"], "arm": arm, "response": f"{MARKUP}\nAnswer: {x}"}
        for patient, letters in given.items()
        for asked, letter in zip(TASKS, letters, strict=True)
        for arm, x in (("full", letter), ("no_images", "C"))
        if letter != "-"
    ]
    played = [*cohort(folder / "cohort"), "model=replay", "arms=[full,no_images]"]
    file = write_rows(folder / f"{name}.jsonl", rows)
    outcome = cli("run", *played, f"model.path={file}", f"out={folder / name}", *words)
    assert outcome.code in (0, 3), outcome.err
    return folder / name


def sheets_in(folder):
    """The rows of each table that `--tables` wrote, by its sheet's name."""
    book = openpyxl.load_workbook(folder / "tables.xlsx")
    return {sheet.title: [*sheet.values] for sheet in book}


def text_of(file):
    """Of any file of tables or figures."""
    if file.suffix == ".pdf":
        return " ".join(" ".join(x.extract_text() for x in pypdf.PdfReader(file).pages).split())
    return str(sheets_in(file.parent)) if file.suffix == ".xlsx" else file.read_text("utf-8")


def everything_in(page):
    """A page's text with its packed blocks unpacked, but for the plotting library."""
    text = re.sub(r'data-block="plotly">[^<]*', "", page.read_text(encoding="utf-8"))
    packed = re.findall(r'(?:data-block="\w+">|data-exports=")([\w+/=]+)', text)
    assert packed
    return text + "".join(zlib.decompress(base64.b64decode(p), 47).decode() for p in packed)


@contextmanager
def serving(*words):
    """A command that prints a link: the link, and its process."""
    with spawn(*words) as process:
        try:
            links = (re.search(r"http://\S+", line) for line in process.stdout)
            yield next(filter(None, links))[0], process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.communicate(timeout=30)
            finally:
                process.kill()
