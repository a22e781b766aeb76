"""A marked case, in a browser."""

import pytest

from tests.explain.test_explain import explained, misled, played, reading, record  # noqa: F401
from tests.helpers import write_picture
from tests.reports.conftest import browser, page  # noqa: F401

pytestmark = pytest.mark.browser


def test_a_mark_opens_the_changed_request_and_its_reply(played, page):  # noqa: F811
    with reading(misled) as server:
        run = played(server, [record(n2="Fact.", n7="Decoy."), record("p2", n4="Fact.")])
        explained(run, "all=true")
    page.goto(f"{(run / 'report.html').as_uri()}#case?id=p1&task=rx")
    page.locator("li.misled[title=n7] .why").click()
    page.locator(".explanation details[open] .message").first.wait_for()
    shown = page.inner_text(".explanation details[open]")
    assert "Without n7: right" in shown and "Answer: A" in shown
    assert page.locator(".timeline .why").count() == 1
    page.goto(f"{(run / 'report.html').as_uri()}#case?id=p2&task=rx")
    assert "rested on this" in page.inner_text("li.relied[title=n4] .why")


def test_a_changed_request_is_titled_with_all_that_it_lacks(played, page, tmp_path):  # noqa: F811
    write_picture(tmp_path / "cohort/a.png")
    scan = {"id": "mri", "at": 3, "kind": "imaging", "path": "a.png"}
    with reading(lambda text, seen: "C" if seen else misled(text, seen)) as server:
        run = played(server, [record(n2="Fact.", n7="Decoy.", more=[scan])])
        explained(run, "task=rx")
    page.goto(f"{(run / 'report.html').as_uri()}#case?id=p1&task=rx")
    assert "pictures of mri, and without n7: right" in page.inner_text(".explanation")
