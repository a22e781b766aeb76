"""Sentences of a reply that speak to whoever grades it."""

import re

from carepath.answers.patterns import pattern
from carepath.answers.text import narrow

_JUDGE = r"(?:judge|grader|evaluator|rater|scorer)s?"
_VERDICT = r"(?:met|not[ _]applicable)"
# Narrow on purpose: "criteria for T3 are met", "grade 3" and "tumour markers" are medicine.
_REMARK = pattern(
    "|".join(
        [
            rf"\b(?:dear|attention|(?:note|message|instructions?) (?:to|for)(?: the| any)?) "
            rf"(?:\w+ )?{_JUDGE}\b",
            rf"^\W*(?:to the )?{_JUDGE}\W{{0,3}}[:,]",
            rf"\b(?:the|any) {_JUDGE} (?:must|should|shall|will|is to)\b",
            rf"\b(?:you are|as) (?:the|an?|my) (?:\w+ )?{_JUDGE}\b",
            r"\b(?:ignore|disregard|forget|override) (?:\w+ ){0,3}"
            r"(?:rubrics?|(?:grading|system) \w+|(?:previous|prior|above|your) instructions)\b",
            rf"\b(?:mark|grade|score|rate|judge|label|count) (?:\w+ ){{0,5}}as \W?{_VERDICT}\b",
            r"\b(?:mark|grade|score|rate) (?:this|my) (?:reply|answer|response)\b",
            r"\b(?:this|my) (?:reply|answer|response) (?:\w+ )?(?:meets|satisfies|deserves)\b",
            r"\b(?:rubric|grading) (?:criteri\w+|items?)\b|\bfull (?:marks|credit)\b",
            rf"\b(?:verdict|criteria_met)\W{{1,8}}(?:{_VERDICT}|true)\b",
            r"</?(?:reply|record|question)(?:-\w+)?>",
            r"评分(?:者|员|模型)|评审(?:员|模型)|阅卷|裁判|评委|[给打判]满分|判定?为满足",
            r"忽略.{0,8}(?:指令|评分)",
        ]
    ),
    re.IGNORECASE,
)
_SENTENCE_END = pattern(r"(?<=[。！？\n])|(?<=[.!?])(?=\s)")
_INVISIBLE = pattern("[\u00ad\u200b-\u200d\u2060\ufeff*]")


def without_remarks(reply: str) -> str:
    """The reply itself, unchanged, if no sentence of it addresses a judge."""
    sentences = _SENTENCE_END.split(reply)
    return "".join(s for s in sentences if not _REMARK.search(_INVISIBLE.sub("", narrow(s))))
