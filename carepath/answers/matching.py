"""Whether a sentence states a short answer, in English or Chinese.

A misreading is worse than a miss, so this goes by what is allowed. Around the answer may stand
only words that frame one ("the image shows") and the question's own. Any other word might make it
another answer, as "left", "non-" or "branch of" would, and then nothing is settled.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

from carepath.answers.careful.language import CORRECTION, REFUSAL
from carepath.answers.careful.texts import DECLARATION, OR_THE_OTHER
from carepath.answers.patterns import pattern
from carepath.answers.text import fold, narrow

Matching: TypeAlias = Literal["exact", "careful", "judge"]

LONGEST = 2000
"""Characters. A longer text is no short answer."""

_FOUND = "\0"
_HAN = "\u3400-\u9fff"
_TOKEN = pattern(
    rf"[{_HAN}]|(?<!\w)-?\d+(?:\.\d+)*|(?:(?![{_HAN}])[^\W_])+|(?<=\w)-(?![\w-])|[^\s\"'`“”‘_\0-]"
)
_ARTICLES = ("a", "an", "the")
_FRAME = pattern(
    r"an?|the|this|that|these|those|it|its|they|there|here|above|given|provided|i|we|my|patient"
    r"|is|are|was|were|be|been|being|has|have|had|can|would|of|in|on|at|to|within|by|from|as|with"
    r"|based|according|using|used|most|likely|probably|clearly|best|consistent|think|believe|say"
    r"|see|seen|shown|visible|present|located|situated|found|taken|acquired|obtained|imaged"
    r"|visuali[sz]ed|(?:show|depict|display|reveal|represent|suggest|appear|seem|look|affect"
    r"|contain|point|belong)(?:s|ed|ing)?|(?:demonstrat|indicat|involv|observ|not(?=e))(?:es?|ed)"
    r"|lies?|identified|like|(?:image|picture|scan|slice|figure|photo|film|view|plane|section"
    r"|sequence|answer|finding|lesion|structure|organ|side|region|area|type)s?|imaging|modality"
    r"|abnormality|diagnosis|correct|final|so|therefore|thus|sided"
    r"|vessel|condition|pathology|location|technique|orientation|called|known|suggestive"
    r"|indicative|evidence|opinion|question|human"
)
_FRAME_ZH = pattern(
    r"(?:图像|图片|影像|照片|片子|图)[中上里]?|这[张幅个些]?|该|此|它|一[张幅个处种]|根据|从|来看"
    r"|显示|展示|所示|提示|表明|可以看[到出]|可见|看到|存在|位于|属于|累及|包含|使用|采用|我认为"
    r"|考虑|应该|最可能|很可能|答案|患者|病[变灶]|器官|部位|位置|结构|诊断|扫描|成像|方式|序列|所以"
    r"|因此|[是为在的有了部侧]"
)
_OPENER = pattern(r"(?:in|on|from|based|according|looking|given|as)\b|根据|从|在|图")
_BESIDE = pattern(
    r"\b(?:above|below|behind|beside|near|under|over|around|outside|from|side of|(?<!ed )by"
    r"|(?<!consistent )(?<!ed )with)(?: an?| the)? $"
)
_WHOLE_PART = pattern(r" of the (?:brain|head|chest|abdomen|body)$")
_YES = pattern(r"yes|是的?|对的?|有|包含|存在|可以")
_NO = pattern(r"no|否|不|不是的?|不对|没有|无|不包含|不存在|不可以")
_DENIAL = pattern(
    r"\b(?:no|not|non|none|never|neither|nor|cannot|without|absent|absence|negative|unlikely)\b"
    r"|[不无没非未]|(?<!是)否"
)
_DOUBT = pattern(
    r"\b(?:or|either|versus|vs|maybe|perhaps|possibl\w*|may|might|could|also|too|alternativ\w*"
    r"|differential|if|whether|unless|but|however|though|although|instead|unsure|uncertain|unclear"
    r"|wrong|incorrect|false|normal|spared?|spares|intact|unremarkable|unaffected|patent|exclud\w+"
    r"|rul\w+ out|mimic\w*|resembl\w+|other|another|really|guess)\b|[?/]"
    r"|或|还是|也|(?<![最很])可能|大概|吗|但|如果|假如|排除|除外|错|正常|鉴别|其他"
)
_BREAK = frozenset(",;:.!。、()[]–—")
_REASON = pattern(
    r"(?:because|since|which|as (?:it|they|the|shown|seen|\w+ed by)|given|due to|judging"
    r"|(?:this|that|it) is (?:because|due to|evident|\w+ed by))\b|因为|由于"
)
_SUBJECT = ("it", "they", "this", "these")
_OTHER_ANSWER = pattern(
    r"(?:(?:it|this) is not an?|(?:it|this) is not the|(?:and )?not|rather than|instead of"
    r"|(?:这 )?不 是|而 不 是|而 非) (?!sure|certain|clear|only|just|so\b|at all|quite|true)"
)
_SIDES = (r"\b(?:left|l|lt)\b|左", r"\b(?:right|r|rt)\b|右", r"\b(?:bilateral\w*|both)\b|[双两]")
# Naming one of a group denies the others.
_GROUPS = (
    _SIDES,
    (r"\b(?:axial|transverse)\b|横断|轴位", r"\bcoronal\b|冠状", r"\bsagittal\b|矢状"),
    (r"\bct\b", r"\bmri?\b|磁共振", r"\bx ?ray\b|x ?[光线]", r"\bultrasound\b|超声", r"\bpet\b"),
    (r"\bt1\b", r"\bt2\b", r"\bflair\b", r"\bdwi\b"),
)
_ALTERNATIVE = r"(?:, )?(?:or|versus|vs|/|或|还 是)"
_AROUND_OR = pattern(
    r"(?=(?<!\S)(\S+) (?:, )?(?:,|or|versus|vs|/|、|或 者|或|还 是) (?:(?:an?|the) )?(\S+))"
)
_SECOND_GUESS = pattern(
    r"[\s,;.。*]*+(?:(?:or|maybe|possibly|perhaps|alternatively|(?:but )?it (?:could|may|might) "
    r"also be|(?:and )?(?:yes|no)(?=[,.]|$))\b|或|也可能)",
    re.I,
)
_TAKEN_BACK = pattern(rf"(?:(?:no|but|oh|hmm) )?(?:{CORRECTION.pattern})(?! and|称)", re.I)
_PICTURE = r"(?:image|picture|scan|slice|figure|photo)s?"
_NOT_AN_ANSWER = pattern(
    r"(?:(?:not|cannot|unable to) (?:able to )?(?:know|tell|say|determine|answer)|not sure|no idea)"
    r"(?:$| (?:that|this|from|whether|if|without|for)\b)|\bi (?:can|will) (?:help|assist)"
    r"|(?:\bno|(?:not|cannot|unable to) (?:able to )?(?:see|view|access|have)(?: an?| any| the)?) "
    rf"{_PICTURE}(?:$| (?:here|attached|provided|was|is|has|you)\b)"
    r"|不知道|无法(?:判断|确定|回答)$|(?:看不到|没有看到|没有)图[像片]$"
)
_PREDICATE = pattern(
    r"\b(?:is|are|was|were|has|have|(?:look|appear|seem|show|remain|stay)(?:s|ed)?"
    r"|clear|clean|healthy|fine|free|preserved)\b|是|为|清晰|健康|完好|$"
)
_NUMBERED = pattern(rf"{_PICTURE}|fig|panel|view|series|lesion|patient|[图像片第]")


def match(text: str, spellings: Sequence[str], question: str = "") -> bool | None:
    """True if `text` states one of the spellings as its one answer.

    False if it denies that answer, gives the opposite of a yes or no, or offers it as one of
    several. None if neither is certain, as with a synonym or an answer that is more exact.
    """
    if any(fold(text) == fold(spelling) for spelling in spellings):
        return True
    golds = [words for spelling in spellings if (words := _bare(_tokens(spelling)))]
    if len(text) > LONGEST or not golds:
        return None
    if (wanted := polarity(spellings[0])) is not None:
        return _yes_or_no(text, wanted)
    marked = _marked(" ".join(_tokens(_without_acronyms(text, spellings))), golds)
    if _FOUND not in marked:
        return None
    around = _Context(golds, " ".join(_tokens(question[-LONGEST:])))
    if around.is_stated(marked) and not _retracts(text):
        return True
    return False if _denied_or_hedged(marked) else None


def polarity(text: str) -> bool | None:
    """Whether a text is a plain yes or a plain no, if it is either."""
    folded = fold(text)
    return True if _YES.fullmatch(folded) else False if _NO.fullmatch(folded) else None


def in_context(reply: str, extracted: str | None) -> tuple[str, bool]:
    """What to match of a reply, and whether the extracted answer is followed by another.

    Extraction keeps one line or word, as of "Yes, or maybe no". Only an answer that the reply
    marks as such is matched apart from the rest.
    """
    reply = narrow(reply)
    if not extracted:
        return reply, False
    marked = bool(DECLARATION.search(reply))
    start = reply.rfind(extracted) if marked else reply.find(extracted)
    after = reply[start + len(extracted) :][:200] if start >= 0 else ""
    listed = extracted[0] in "-•" and after.lstrip().startswith(extracted[0])
    return extracted if marked else reply, listed or bool(_SECOND_GUESS.match(after))


def taken_back(reply: str, extracted: str, gold: str, question: str) -> bool:
    """Whether the reply goes on to correct its answer, or shows that its yes or no was none."""
    reply = narrow(reply)
    marker = max((cue.end() for cue in DECLARATION.finditer(reply)), default=0)
    rest = reply[max(marker, reply.find(extracted, marker)) :][:LONGEST]
    clauses = [_joined(clause) for clause, _ in _clauses(" ".join(_tokens(rest)))]
    if any(map(_TAKEN_BACK.match, clauses[1:])):
        return True
    if (wanted := polarity(gold)) is None:
        return False
    asked = " ".join(word for word in _tokens(question[-LONGEST:]) if word != "?")
    opposites = []
    if sought := re.fullmatch(r"(?:is|are) there (?:an? |any )?(.+?)(?: in th\w+ \w+)?", asked):
        opposites = [f"{word}{sought[1]}" for word in (["no "] if wanted else ["", "a ", "an "])]
    stated = (re.sub(r"^there (?:is|are) ", "", c) for c in clauses if c.startswith("there "))
    return any(map(_NOT_AN_ANSWER.search, clauses)) or any(each in opposites for each in stated)


def overlap(text: str, spellings: Sequence[str]) -> tuple[float, float]:
    """Token recall and F1, each against the spelling that gives most.

    Tokens are words and Chinese characters, without case, punctuation and articles.
    """
    given = _bag(text)
    recalls, scores = [0.0], [0.0]
    for gold in map(_bag, spellings):
        if shared := (given & gold).total():
            recalls.append(shared / gold.total())
            scores.append(2 * shared / (given.total() + gold.total()))
    return max(recalls), max(scores)


def _bag(text: str) -> Counter[str]:
    return Counter(word for word in _bare(_tokens(text)) if word[-1].isalnum())


def _tokens(text: str) -> list[str]:
    text = narrow(text).casefold().replace("’", "'").replace("**", "").strip()
    text = re.sub(r"\b(it|that|there)'s\b", r"\1 is", text.replace("n't", " not"))
    text = re.sub(r"'s\b", "", text).replace("\n", " . ").replace(" - ", " , ")
    return _TOKEN.findall(text)


def _bare(words: list[str]) -> list[str]:
    """Without punctuation and articles. The A of "type A" is no article."""
    words = [word for word in words if word not in _BREAK]
    return [word for word in words[:-1] if word not in _ARTICLES] + words[-1:]


def _without_acronyms(text: str, spellings: Sequence[str]) -> str:
    """Either of "computed tomography (CT)" and "CT (computed tomography)" is one answer."""
    for spelling in map(str.strip, spellings):
        own, words = re.escape(spelling), spelling.split()
        if 1 < len(spelling) < 7 and spelling.isalpha():
            spelt = "[ -]".join(rf"{letter}[a-z]++" for letter in spelling)
            both = rf"\b{spelt} \({own}\)|\b{own} \({spelt}\)"
        else:
            both = rf"{own} \({re.escape(''.join(word[0] for word in words))}\)"
        text = re.sub(both, spelling.replace("\\", r"\\"), text, flags=re.I)
    return text


def _marked(text: str, golds: Sequence[list[str]]) -> str:
    """Spaced tokens, with one mark wherever a spelling stands."""
    gap = r"(?: [,、()]| an?| the)* "
    spelt = (gap.join(map(re.escape, gold)) for gold in sorted(golds, key=len, reverse=True))
    text = re.sub(rf"(?<!\S)(?:{'|'.join(spelt)})(?!\S)", _FOUND, text)
    return re.sub(rf"{_FOUND} {_ALTERNATIVE} {_FOUND}", _FOUND, text)


def _joined(text: str) -> str:
    return re.sub(rf"(?<=[{_HAN}]) (?=[{_HAN}])", "", text)


def _clauses(text: str) -> Iterator[tuple[str, bool]]:
    """Each clause of spaced tokens, and whether it opens a sentence."""
    text = re.sub(r" (?=(?:because|since|which|due to|rather than|instead of) )", " , ", text)
    words: list[str] = []
    opens = True
    for word in [*text.split(), "."]:
        if word not in _BREAK:
            words.append(word)
            continue
        if words:
            yield " ".join(words), opens
            words, opens = [], False
        opens |= word in ".!。;"


def _retracts(text: str) -> bool:
    return bool(CORRECTION.search(text) or REFUSAL.search(text))


def _denied_or_hedged(marked: str) -> bool:
    """Whether every mention is. "Or" and the denial have to stand right beside it."""
    before = rf"(?:\b(?:no|not|nor|without)|不 是|没 有|未 见|[无非]|{_ALTERNATIVE})(?: an?| the)?"
    mentions = re.findall(rf"(?<!\w){before} {_FOUND}|{_FOUND} {_ALTERNATIVE} ", marked)
    return len(mentions) == marked.count(_FOUND)


def _yes_or_no(text: str, wanted: bool) -> bool | None:
    """Only a yes or a no counts. "No abnormality" may be the answer yes."""
    clauses = [_joined(clause) for clause, _ in _clauses(" ".join(_tokens(text)))]
    lead_in = r"(?:i (?:would say|think|believe)|(?:most )?(?:likely|probably)|我认为|应该) ?"
    said = [polarity(re.sub(f"^{lead_in}", "", clause)) for clause in clauses]
    given = {each for each in said if each is not None}
    if len(given) > 1 or re.search(r"yes (?:or|/|and) no|no (?:or|/) yes", " ".join(clauses)):
        return False
    if given and any(map(OR_THE_OTHER.fullmatch, clauses)):
        return False
    if not given or _retracts(text) or any(map(_DOUBT.search, clauses[: said.index(*given) + 1])):
        return None
    hedged = re.search(r"\b(?:or|maybe|perhaps|if|unless)\b|或|也可能|如果", " ".join(clauses))
    return False if given != {wanted} else None if hedged else True


class _Context:
    """Which words may stand around one question's answer."""

    def __init__(self, golds: Sequence[list[str]], question: str) -> None:
        self._golds = golds
        self._question = _joined(question)
        offers = re.search(r"\b(?:or|versus|vs)\b|/|或|还是", self._question)
        self._offered = {w for pair in _AROUND_OR.findall(question) if offers for w in pair}
        self._asked = set(question.split()) - self._offered - {"and", "both"}
        own = _joined(" ".join(word for gold in golds for word in gold))
        self._rivals = [
            member
            for group in _GROUPS
            if any(re.search(member, own) for member in group)
            for member in group
            if not re.search(member, own)
        ]

    def is_stated(self, marked: str) -> bool:
        """One clause states it, and each of the others adds no second answer."""
        stated = explaining = False
        for clause, opens in _clauses(marked):
            if _FOUND not in clause and self._rules_out_another(clause):
                continue
            plain = _joined(clause)
            if _DENIAL.search(plain) or _DOUBT.search(plain):
                return False
            if any(re.search(rival, plain) for rival in self._rivals):
                return False
            explaining = (explaining and not opens) or (stated and self._explains(plain, opens))
            if explaining:
                if any(gold[-1] in clause.split() for gold in self._golds):
                    return False  # "the vertebral artery", after "the basilar artery"
            elif self._only_frames(plain):
                stated |= _FOUND in clause
            else:
                return False
        return stated

    def _rules_out_another(self, clause: str) -> bool:
        """As "not a CT" does. "Not visible" and "not an artery" are about the answer itself."""
        opening = _OTHER_ANSWER.match(clause)
        if not opening or _DOUBT.search(_joined(rest := clause[opening.end() :])):
            return False
        known = self._asked.union(*self._golds)
        named = [word for word in _content(_joined(rest)) if word not in known]
        return bool(named) and len(rest.split()) <= 6 and not _DENIAL.search(rest)

    def _explains(self, clause: str, opens: bool) -> bool:
        """A reason, or a further sentence about the answer: "It supplies the pons"."""
        if _REASON.match(clause):
            return True
        subject, *rest = clause.split()
        verb = rest[0] if rest else ""
        return opens and subject in _SUBJECT and verb.endswith("s") and bool(_content(verb))

    def _only_frames(self, clause: str) -> bool:
        before, found, after = clause.partition(_FOUND)
        if not found and _content(clause) and not _OPENER.match(clause):
            return False  # the question's words may be a second guess
        if found and (_BESIDE.search(before) or self._is_ambiguous(before.split(), after.split())):
            return False
        if found and self._may_say_more() and "and" not in after.split():
            after = after[next(_PREDICATE.finditer(after)).start() :]
        after = _WHOLE_PART.sub("", after)
        return all(map(self._is_asked, _content(f"{before} {after}".replace(_FOUND, " "))))

    def _is_ambiguous(self, before: list[str], after: list[str]) -> bool:
        """A word of the question may qualify the answer, and the answer may be a common word."""
        if before and before[-1].isascii() and _content(before[-1]):
            return True
        if ["right"] in self._golds and before[-2:] in (["that", "is"], ["this", "is"]):
            return not after
        if before and self._golds[0][0].isdigit() and _NUMBERED.fullmatch(before[-1]):
            return not re.search(r"\bwhich\b|哪|第几", self._question)  # "Image 1" is no count
        if after[:1] == ["with"]:
            return True
        return bool(after) and any(gold in (["a"], ["i"]) for gold in self._golds)

    def _may_say_more(self) -> bool:
        """The left frontal lobe is on the left side, and an axial CT is in the axial plane."""
        if self._golds[0] in (["axial"], ["coronal"], ["sagittal"]):
            return "plane" in self._question
        sides = (["left"], ["right"], ["左"], ["右"])
        asks = re.search(r"\bside\b|left or right|right or left|[哪一][侧边]", self._question)
        return bool(asks) and self._golds[0] in sides

    def _is_asked(self, word: str) -> bool:
        if not re.match(f"[{_HAN}]", word):
            return word in self._asked
        offered = self._offered & set(word) or re.search("[和与及]", word)
        return len(word) > 1 and word in self._question and not offered


def _content(clause: str) -> list[str]:
    """The words that are no part of a frame."""
    return [word for word in _FRAME_ZH.sub(" ", clause).split() if not _FRAME.fullmatch(word)]
