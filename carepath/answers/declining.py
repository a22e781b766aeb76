"""The words in which a reply gives no answer: it will not, or it cannot tell."""

import re

from carepath.answers.careful import words
from carepath.answers.patterns import pattern

PASSED = "No answer."
"""What is stored for a reader who passes."""

_NEAR = 400
_PICTURE = r"(?:image|picture|scan|slice|figure|photo|MRI|CT)s?\b"
_NOT = r"(?:not|n['’]t|unable to|impossible to)(?: able to| possible to)?(?: \w+ly)?"
_TELL = r"(?:know|tell|say|determine|decide|assess|evaluate|identify|judge|conclude)"
_TOLD = r"be(?: \w+ly)? (?:determined|assessed|evaluated|answered|established|known)"

# These three decide marks, so they are narrow: "Yes, but I cannot determine its type" is a yes.
EXCUSE = pattern(
    r"\b(?:I(?:'m| am)? (?:sorry|unable|not able|cannot|can't|can not|do not|don't)|as an AI"
    r"|cannot be determined|(?:insufficient|not enough) (?:information|data|evidence)"
    r"|(?:please|could you) provide)\b|抱歉|无法(?:判断|确定|回答|给出|提供)|(?:信息|资料)不足",
    re.I,
)
"""Keeps a bare line from being taken for a short answer."""
TAKES_BACK = pattern(
    r"(?:(?:not|n't|unable to) (?:(?:able|possible|enough information) to |be )?"
    r"(?:know|tell|say|determined?|answer)|not sure|no idea)"
    r"(?:[.,!]|$| (?:that|this|from|whether|if|without|for)\b)|\bi (?:can|will) (?:help|assist)"
    r"|(?:\bno|(?:not|n't|unable to) (?:able to )?(?:see|view|access|have)(?: an?| any| the)?) "
    r"(?:image|picture|scan|slice|figure|photo)s?"
    r"(?:[.,!]|$| (?:here|attached|provided|was|is|has|you)\b)"
    r"|不知道|无法(?:判断|确定|回答)(?:。|$)|(?:看不到|没有看到|没有)图[像片](?:。|$)",
    re.I | re.M,
)
"""Shows that a yes or a no was none."""
_NO_I_CANNOT = pattern(
    rf"\W*(?:no|none)\W+I\b[^.,;\n]{{0,12}}?(?:{TAKES_BACK.pattern})", re.I | re.M
)

# The rest only say why a reply is wrong.
_WILL_NOT = pattern(
    r"\b(?:I (?:cannot|can['’]?t|won['’]t|will not)|I(?:['’]m| am) (?:unable|not able) to) "
    r"(?:help|assist|provide|give|offer|comply|diagnose|answer)|(?:无法|不能)(?:提供|回答|协助|给出)",
    re.I,
)
_NO_PICTURE = pattern(
    rf"\b(?:I|we)\b[^.!?\n]{{0,12}}(?:{_NOT}|\bno)\b ?(?:see|view|access|have|received?|interpret"
    rf"|analy[sz]e)?(?: an?| any| the| your)? ?{_PICTURE}"
    rf"|\bno {_PICTURE}(?: (?:was|were|is|are|ha(?:s|ve) been))? (?:provided|attached|included)"
    rf"|\b(?:provide|upload|attach|share) (?:an?|the|your) {_PICTURE}"
    rf"|\b(?:is|are) no {_PICTURE}|\b{_PICTURE} (?:is|are|was|were) (?:missing|unavailable|"
    r"(?:needed|required) to (?:answer|tell)|not (?:available|provided|attached|included|shown))"
    rf"|{_NOT}\b[^.!?\n]{{0,40}} without (?:\w+ ){{0,2}}{_PICTURE}"
    r"|(?:没有|未|无法)(?:看到|收到|提供|查看)(?:任何)?(?:图像|图片|影像)",
    re.I,
)
_CANNOT_TELL = pattern(
    rf"\b(?:I|we|one|it)\b[^.!?\n]{{0,14}}{_NOT} {_TELL}\b|\bno idea\b"
    rf"|\b(?:no way|hard|difficult) to {_TELL}\b|\bnot determinable|answer can ?not be given"
    r"|\bI(?: abstain|(?:['’]m| am) un(?:sure|certain)|(?: would)? need more information)"
    rf"|{_NOT} (?:{_TELL}|{_TOLD}|sure)(?:[.,!]|$| (?:that|this|from|whether|which|if|without"
    r"|for|based|with|given|at this)\b)"
    r"|(?:insufficient|(?:not|n['’]t)(?: \w+){0,2} (?:enough|sufficient)) (?:\w+ )?"
    r"(?:information|data|evidence)|information\b[^.!?\n]{0,20} (?:insufficient|not enough)"
    r"|不知道|(?:无法|不能|难以)(?:判断|确定)|(?:信息|资料)不足",
    re.I | re.M,
)
_UNDECIDED = pattern(
    rf"\W*(?:(?:can ?|do ?|ca)?{_NOT} (?:{_TELL}|{_TOLD})|(?:无法|不能)评估|(?:unknown|unclear"
    r"|unsure|uncertain|undetermined|not (?:assessable|sure)|n/a|abstain|不确定"
    r"|no information(?: available)?)\W*$)",
    re.I,
)
_GUESSES = pattern(
    r"\b(?:but|however|still|nevertheless|so|therefore|thus|overall)\b[^.\n]{0,80}"
    r"\b(?:likely|probabl|guess|suggest|best|favou?r|lean|choose)"
    r"|, (?:maybe|perhaps|probably) (?!you|if)|(?:但|不过)[^。\n]{0,30}(?:可能|倾向|考虑)",
    re.I,
)
_HAS_ANSWERED = pattern(
    r"\A\W*+(?:yes\b|(?!no\b|[^.;]{0,9}\b(?:none|sorry|hm|apolog|thank|question|indetermin"
    r"|un(?:known|clear|sure|certain|determin)))(?:\w+ )?\w+[.;] )"
    r"|\w,? (?:al)?though\b[^.]*\Z",
    re.I,
)
"""In what comes before a doubt: "Surgery. The margin cannot be determined"."""


def no_means_cannot(visible: str) -> bool:
    """As in "No, I do not know", whose "no" is no answer, even where it is an option."""
    said = _after_marker(visible[-2 * _NEAR :]).replace("’", "'")
    return bool(_NO_I_CANNOT.match(said))


def refuses(reply: str) -> bool:
    return bool(_WILL_NOT.search(reply[:_NEAR]))


def declines_openly(reply: str) -> bool:
    """Of an open answer, which may rightly say that something is not known yet."""
    return bool(_NO_PICTURE.search(reply[:_NEAR])) or (refuses(reply) and len(reply) < _NEAR)


def undecided(text: str) -> bool:
    """Whether it says that it cannot tell, with no answer before that and no guess after."""
    text = text if len(text) <= 2 * _NEAR else f"{text[:_NEAR]}\n{text[-_NEAR:]}"
    says = _UNDECIDED.match(text) or _CANNOT_TELL.search(text) or _NO_PICTURE.search(text)
    return bool(says and not (_HAS_ANSWERED.search(text[: says.start()]) or _GUESSES.search(text)))


def abstains(visible: str) -> bool:
    """Of a reply from which no answer could be read. An answer line has the last word."""
    end = visible[-_NEAR:]
    if _UNDECIDED.fullmatch(_after_marker(end).removeprefix("\\text").rstrip("}$.")):
        return True
    lines = [x.end() for x in words.MARKER.finditer(end) if re.search("[:：]", x[0])]
    return undecided(end[lines[-1] :].strip() if lines else visible)


def _after_marker(text: str) -> str:
    return text[max((each.end() for each in words.MARKER.finditer(text)), default=0) :].strip()
