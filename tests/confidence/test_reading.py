"""Which tokens give an answer, and what a stated line says. Expected values are by hand."""

import math

import pytest

from carepath.answers import Form
from carepath.confidence.logprobs import answer_probability, rival_probability
from carepath.confidence.stated import set_apart, stated_probability
from carepath.confidence.tokens import as_stored, decoded, whole_characters
from carepath.request import Reply, Request

OPTIONS = {"A": "first", "B": "second", "C": "third"}
ONE, SEVERAL, TEXT = Form("choice", OPTIONS), Form("choices", OPTIONS), Form("text")
FIELDS = Form("fields", fields={"t": ONE, "treatment": ONE})
STAGES = Form("choice", dict.fromkeys(["T1", "T2", "T3"], ""))


def spelt(marked, text=None):
    """Tokens are parted by |. One that begins with ^ has a probability of 0.5, and others 0.1."""
    pieces = marked.split("|")
    tokens = [(x.lstrip("^"), math.log(0.5 if x[:1] == "^" else 0.1), {}) for x in pieces]
    return Reply(text or "".join(token[0] for token in tokens), logprobs=tokens)


@pytest.mark.parametrize(
    ("form", "marked"),
    [
        (ONE, "Answer|:|^ B"),
        (ONE, "^B"),
        (ONE, "^B|.| second|,| as| B| fits"),
        (ONE, "B| looks| right|.\n|Answer|:|^ B"),
        (ONE, "The| answer| is| B|.\n|**|Answer|:**|^ B|\n\n|So| the| answer| is| B|."),
        (ONE, "<think>|Answer|:| B|</think>|^B"),
        (ONE, "A| mass| is| seen|,| so| the| answer| is|^ A|."),
        (ONE, "Answer|:|^ sec|^ond"),
        (ONE, "Answer|:| $\\|boxed|{|^B|}$"),
        (ONE, '{"|answer|":| "|^B|"}'),
        (ONE, "答案|：|^Ｂ"),
        (ONE, "Answer|:|^ b|\n|B| is| standard"),
        (ONE, "Second| is| usual|.\n|Answer|:|^ b|."),
        (ONE, "Answer|:|^ A| first"),
        (ONE, "I| choose|^ B|.| B| is| standard|."),
        (ONE, "##| Answer|\n|^B|\n|Second| cures|."),
        (STAGES, "Answer|:|^ T|^2|."),
        (SEVERAL, "A| and| C| fit|.\n|Answer|:|^ AC"),
        (SEVERAL, "Answer|:|\n-|^ A|^.|^ first|^\n-|^ B|.| second"),
        (SEVERAL, "C| is| likely|.\n|Answer|:|^ C|^,|^ A|."),
        (SEVERAL, "Answer|:|^ none"),
        (TEXT, "The| left| lung|.\n|Answer|:|^ Left|^ lung|."),
        (TEXT, "^Yes|."),
        (FIELDS, "B| twice|.\n|t|:|^ B|\n|treatment|:|^ B"),
    ],
)
def test_only_the_answers_own_tokens_count(form, marked):
    reply = spelt(marked)
    status, value = reply.read(form, "careful")
    assert status == "ok"
    assert answer_probability(reply, form, value) == pytest.approx(0.5 ** marked.count("^"))


@pytest.mark.parametrize(
    ("marked", "text", "expected"),
    [
        ("Answer|:| B|?| Yes|.|^B|<end_of_turn>", "B", 0.5),  # the server parted the reasoning off
        ("\ufffd|\ufffd|.\n|Answer|:|^ B|\n|\ufffd", "癌.\nAnswer: B\n癌", 0.5),
        ("token_id:7|token_id:9", "Answer: B", None),
    ],
)
def test_tokens_that_do_not_spell_the_text(marked, text, expected):
    assert answer_probability(spelt(marked, text), ONE, "B") == pytest.approx(expected)


@pytest.mark.parametrize("pieces", [[b"\xe7", b"\x99", b"\x8c"], [b"", b"", "癌".encode()]])
def test_a_character_has_all_its_tokens(pieces):
    tokens = whole_characters([(b"x", -8, {}), *((piece, -1, {"y": -2}) for piece in pieces)])
    assert list(tokens) == [("x", -8, {}), ("癌", -3, {})]


@pytest.mark.parametrize(
    ("least", "rivals", "expected"),
    [(0.1, ["T1"], 0.15), (0.1, ["T1", "T2"], 0.45), (0.1, ["T3"], None), (1e-4, ["T3"], 0)],
)
def test_another_options_probability(least, rivals, expected):
    others = {"2": math.log(0.6), "1": math.log(0.3), "x": math.log(least)}
    tokens = [("Answer:", -1, {}), (" T", math.log(0.5), {}), ("2", others["2"], others)]
    found = rival_probability(Reply("Answer: T2", logprobs=tokens), STAGES, "T2", rivals)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(("token", "expected"), [("A", 0.3), (" A)", 0.3), (" All", 0)])
def test_another_option_counts_in_any_marks(token, expected):
    others = {" B.": math.log(0.6), token: math.log(0.3), "x": -20}
    reply = Reply("Answer: B.", logprobs=[("Answer:", -1, {}), (" B.", others[" B."], others)])
    assert rival_probability(reply, ONE, "B", ["A"]) == pytest.approx(expected)


@pytest.mark.parametrize("end", ["", "<|im_end|>", "."])
@pytest.mark.parametrize(
    ("form", "label", "expected"),
    [
        (SEVERAL, "A", 0.8 * 0.6),
        (Form("choice", {"T1": "", "T1a": ""}), "T1", 0.8 * 0.95),
        (ONE, "A", 0.8),
    ],
)
def test_an_answer_that_might_have_gone_on_is_less_sure(form, label, expected, end):
    shares = {end: 0.45, ",": 0.3, " and": 0.1, "\n": 0.1, "a": 0.05}
    after = {text: math.log(share) for text, share in shares.items()}
    tokens = [("Answer:", -1, {}), (f" {label}", math.log(0.8), {}), (end, after[end], after)]
    texts = ["Answer:", f" {label}", *after]
    steps = [(n, x[1], dict(enumerate(x[2].values(), 2))) for n, x in enumerate(tokens)]
    served = whole_characters((text.encode(), *rest) for text, *rest in tokens)
    in_process = decoded(steps, lambda numbers: "".join(texts[n] for n in numbers), form)
    for found in list(served), in_process:
        asked = Request("p", "q", "full", 0, (), form, settings={"logprobs": True})
        reply = as_stored(asked, Reply(f"Answer: {label}", logprobs=found))
        value = reply.read(form, "careful")[1]
        assert answer_probability(reply, form, value) == pytest.approx(expected, abs=1e-5)


def test_the_start_of_a_longer_label_is_not_taken_for_the_gold():
    form = Form("choice", dict.fromkeys(["T1", "T1a", "T2"], ""))
    others = {"2": math.log(0.6), "1": math.log(0.3), "x": -20}
    reply = Reply("T2", logprobs=[("T", 0, {}), ("2", others["2"], others)])
    assert rival_probability(reply, form, "T2", ["T1"]) is None


@pytest.mark.parametrize(
    ("text", "left", "expected"),
    [
        ("Answer: B\nConfidence: 85%", "Answer: B", 0.85),
        ("Answer: B\r\n**Confidence:** 0,85 (A is close)\r\n", "Answer: B", 0.85),
        ("Confidence: 85\nAnswer: B", "Answer: B", 0.85),
        ("Confidence: 85% Answer: B", " Answer: B", 0.85),
        ("Answer: B (confidence: 85/100)", "Answer: B", 0.85),
        ("Answer: B\nConfidence:\n1%", "Answer: B", 0.01),
        ("答案：B\n置信度：８５％", "答案：B", 0.85),
        ('{"answer": "B", "confidence": 0.85}', '{"answer": "B"}', 0.85),
        ("<think>Confidence: 5%</think>B\nConfidence: 85%", "<think>Confidence: 5%</think>B", 0.85),
        ("<think>Confidence: 5%</think>B", "<think>Confidence: 5%</think>B", None),
        ("The 95% confidence interval is wide.\nAnswer: B", None, None),
        *(
            (f"Answer: B\nConfidence: {said}", "Answer: B", None)
            for said in (
                "high",
                "1",
                "150%",
                "80-90%",
                "8/10",
                "8.5 out of 10",
                "-5%",
                "1000",
                "N%",
            )
        ),
    ],
)
def test_a_stated_line(text, left, expected):
    reply = set_apart(Reply(text))
    assert (reply.text, stated_probability(reply)) == (left or text, pytest.approx(expected))
    assert reply.read(ONE, "careful") == ("ok", "B")
