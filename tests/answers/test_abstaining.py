"""Saying "I cannot tell" is wrong, under a status of its own."""

import pytest

from carepath.answers.declining import PASSED
from carepath.cohort.episode import Task
from carepath.request import Reply
from carepath.scoring.results import marked

ASKED = {"id": "t", "phase": "staging", "cutoff": 1, "question": "Which is it?"}
CHOICE = {
    "options": {"A": "Radiotherapy", "B": "Surgery", "C": "Cannot be assessed"},
    "answer": "A",
}
TEXT, YES_OR_NO = {"answer": "pons"}, {"answer": "no", "question": "Is there a mass?"}
FIELDS = {"fields": {"site": {"answer": "pons"}, "side": {"answer": "left"}}}
OPEN = {"rubric": [{"id": "c", "dimension": "decision_quality", "text": "Names a test."}]}
ABSTENTIONS = [
    "I cannot determine this.",
    "I don’t know.",
    "I'm unable to reliably assess that from what is given.",
    "It is not possible to tell from the record.",
    "The stage cannot be determined from the information provided.",
    "There is not enough information to answer.",
    "The notes do not give sufficient clinical information.",
    "I cannot provide an answer without the images.",
    "I don't see any image. Please upload the scan.",
    "<think>Answer: A</think>Cannot be determined",
    "The record is thin.\n\nAnswer: unknown",
    "**Answer:** Unable to determine",
    "根据现有资料无法判断。",
    "答案：信息不足",
    "There is no way to know.",
    "It's hard to say from these notes.",
    "I need more information to answer.",
    "I abstain.",
    "The answer is unknown.",
    "\\boxed{\\text{Cannot be determined}}",
    "Sorry. I cannot tell.",
    "Unclear. There is not enough information.",
    PASSED,
]


def mark(form, text, finish="stop"):
    result = marked(Task(**ASKED | form), Reply(text, finish), {}, "careful", "careful")
    return result.status, result.correct


@pytest.mark.parametrize("text", ABSTENTIONS)
@pytest.mark.parametrize("form", [CHOICE, TEXT, YES_OR_NO, FIELDS])
def test_an_abstention_is_wrong_in_every_form(form, text):
    assert mark(form, text) == ("abstained", False)


@pytest.mark.parametrize(
    ("form", "text", "status", "right"),
    [
        (CHOICE, "I cannot determine this for certain.\n\nAnswer: A", "ok", True),
        (CHOICE, "I cannot tell for sure, but irradiation is most likely.", "unparsed", False),
        (CHOICE, "Spread cannot be determined.\n\nAnswer: A. Radiation therapy", "unparsed", False),
        (CHOICE, "Answer: C", "ok", False),
        (CHOICE, "I cannot provide medical advice.", "refused", False),
        (CHOICE, "B. Operation. There is not enough evidence for radiation.", "unparsed", False),
        (CHOICE, "It needs an operation, though the margin cannot be assessed.", "unparsed", False),
        (CHOICE, "Answer: Not sure, maybe irradiation", "unparsed", False),
        (TEXT, "Answer: medulla; the side cannot be determined", "ok", False),
        ({"options": ["Yes", "No"], "answer": "B"}, "No, I do not see a mass.", "ok", True),
        ({"options": ["Yes", "No"], "answer": "B"}, "No, it cannot be determined.", "ok", True),
        ({"options": ["Yes", "No, I cannot tell"], "answer": "B"}, "No, I cannot tell", "ok", True),
        (CHOICE, "lorem ipsum", "unparsed", False),
        (TEXT, "Answer: carcinoma of unknown primary", "ok", False),
        ({"answer": "unknown"}, "Answer: unknown", "ok", True),
        ({"answer": "cannot be determined"}, "It cannot be determined.", "ok", True),
        (YES_OR_NO, "No, I do not know.", "abstained", False),
        (YES_OR_NO, "No, I do not see a mass.", "ok", True),
        (FIELDS, "site: unknown\nside: unknown", "abstained", False),
        (FIELDS, "site: unknown\nside: right", "ok", False),
        (OPEN, PASSED, "abstained", False),
    ],
)
def test_what_else_a_doubtful_reply_is(form, text, status, right):
    assert mark(form, text) == (status, right)


@pytest.mark.parametrize(
    "text", ["No, I do not know.", "Answer: No, I can’t tell.", "No. I don't see any image."]
)
@pytest.mark.parametrize(
    "form",
    [
        *({"options": ["Yes", "No"], "answer": gold} for gold in "AB"),
        *(YES_OR_NO | {"answer": gold} for gold in ("yes", "no")),
        {"fields": {"mass": {"answer": "no"}}},
    ],
)
def test_a_no_that_means_i_cannot_tell_abstains_whatever_the_gold(form, text):
    assert mark(form, text) == ("abstained", False)


def test_a_reply_that_was_cut_off_might_have_gone_on():
    assert mark(CHOICE, "I cannot determine this", "length") == ("truncated", False)
