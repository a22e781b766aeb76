"""Which of a question's options a statement names, in whatever words."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from carepath.answers.matching import polarity
from carepath.flags.any_case import AnyCase
from carepath.flags.statements import DENIED, Statement, statement_of
from carepath.flags.terms import ORGANS, POINT, TREATMENTS, Terms, is_detail, narrowed, terms_of
from carepath.flags.treatments import treatment_in

_ENOUGH = 0.7
"""The share of a long option's terms that names it, if they also tell it from the others."""
_SIGNS = {
    **dict.fromkeys(("positive", "present", "detected", "true", "阳性", "有"), True),
    **dict.fromkeys(("negative", "absent", "not detected", "false", "阴性", "无"), False),
}
_BARE = re.compile(r"(?:IV|I{1,3}|[0-4])[A-Ca-c]?")
_SCALE_ASKED = {
    r"(?<![A-Za-z])[cp]?T(?![A-Za-z])": "T category ",
    r"(?<![A-Za-z])[cp]?N(?![A-Za-z])": "N category ",
    r"(?<![A-Za-z])[cp]?M(?![A-Za-z])": "M category ",
    r"(?i)ECOG|performance": "ECOG ",
    r"(?i)grade|级": "grade ",
    r"(?i)stage|分期": "stage ",
}
_ASKS_OF_THE_PAST = re.compile(r"history|previous|prior|earlier|family|既往|曾|家族|病史", re.I)
_FRAME = terms_of(
    "question answer result image scan MRI CT according record report note best most likely side "
    "how many much where who when current now give given category 结果 影像 哪一侧 哪侧 位于 多少"
)
_IN_PLACE_OF_TREATMENT = AnyCase(
    r"best supp|BSC|hospice|comfort (?:care|meas)|active surv|watch(?:ful| and)|(?:care|"
    r"observation|"
    r"surveillance) (?:alone|only)|(?:opt|cho[os]|agree|recommend|decid|plan)\w*\W+(?:on |for )?"
    r"(?:observation|surveillance|supportive care)\W*$|最佳支持|姑息|主动监测|等待观察|观察等待"
)
_OF_THE_DISEASE = AnyCase(
    r"disease|tumou?r|cancer|lesion|metasta|RECIST|respons|\b[SP]D\b|疾病|病灶|病情进展|[疗评]效|"
    r"肿瘤"
)
_OF_AN_AILMENT = AnyCase(
    r"pain|symptom|cough|nausea|itis|coronary|kidney disease|Parkinson|\bER\b|症状|痛|咳|吐|体征"
)
_COURSE = terms_of("stable progression")
_SIDE_EFFECT = AnyCase(r"itis|toxic|penia|emia|CTCAE|pathy|血压|反应|炎|抑制|功能")
_DECISIVE = terms_of("high low normal left right bilateral induction adjuvant palliative")
"""An option is never named without these of its terms, however many of the rest are there."""
_COMMON = ORGANS | terms_of("cancer tumour metastasis")
_OF_ANY_GRADE = terms_of("grade histological tumour WHO CTCAE 分级 病理")
_SYSTEMIC = terms_of("systemic")
_SPREAD = frozenset({"distant", "metastasis"})


@dataclass(frozen=True)
class Options:
    """The options of one question, as terms."""

    terms: Mapping[str, Terms]
    signs: Mapping[bool, str]
    """The labels of yes and no, where those are the options."""
    subject: Terms
    of_the_past: bool

    def named_by(self, statement: Statement) -> dict[str, float]:
        """The labels, each with how surely. A wider option hides those that are part of it."""
        recalled = statement.recalled if self.of_the_past else frozenset()
        if self.signs:
            return self._sign_in((*statement.clauses.values(), recalled))
        if self._offered.isdisjoint(said := self._widened(statement.terms | recalled)):
            return {}
        firmness = 1.0
        if not self._offered.isdisjoint(TREATMENTS) and not said.isdisjoint(TREATMENTS):
            firmness, told = (1.0, said) if self.of_the_past else treatment_in(statement)
            said &= self._widened(told) | {"induction"}
        shares = {
            label: _share(own, said)
            for label, own in self.terms.items()
            if not own.isdisjoint(said)
            and self._is_in(own, said)
            and self._is_meant(own, said, statement)
        }
        met = {label: self.terms[label] & said for label in shares}
        return {
            label: firmness * share * _sureness(met[label])
            for label, share in shares.items()
            if not any(
                met[label] < met[other]
                or (met[label] == met[other] and max(share, _ENOUGH) < shares[other])
                for other in shares
            )
        }

    @cached_property
    def cues(self) -> Terms:
        """A sentence with none of these among its hints names no option."""
        if self.signs:
            return self.subject
        cues = {"metastasis"} if "m:0" in self._offered else set()
        for own in self.terms.values():
            for term in own & TREATMENTS or own - _COMMON or own:
                cues.add(POINT if POINT in term else term.removeprefix(DENIED))
        return frozenset(cues | (TREATMENTS if cues & _SYSTEMIC else set()))

    @property
    def is_a_scale(self) -> bool:
        return all(map(_is_point, self.terms.values()))

    @cached_property
    def _offered(self) -> Terms:
        return frozenset().union(*self.terms.values())

    def _widened(self, said: Terms) -> Terms:
        """T1a is also T1, and `no distant metastasis` is M0."""
        wider = {term[:-1] for term in said if ":" in term and term[-1] in "abcd"}
        if "m:0" in self._offered:
            wider |= {"m:1"} if said >= _SPREAD else set()
            wider |= {"m:0"} if said >= {DENIED + term for term in _SPREAD} else set()
        if {"chemo", "radio"} <= said and "sequenti" not in said:
            wider.add("concurrent")
        if "surgery" in said and said & {"chemo", "radio"} and "induction" not in said:
            wider.add("adjuvant")
        if said & {"chemo", "immuno", "targeted", "endocrine"}:
            wider |= _SYSTEMIC
        return said | wider

    def _is_in(self, own: Terms, said: Terms) -> bool:
        """A text may leave out a treatment's details, or the organ of a cancer."""
        if own & TREATMENTS and len(self.terms) > 1:
            own -= set(filter(is_detail, own - said))
        if own & {"cancer", "tumour"} and own - _COMMON and said.isdisjoint(ORGANS):
            own -= ORGANS
        return _share(own, said) >= _ENOUGH

    def _is_meant(self, own: Terms, said: Terms, statement: Statement) -> bool:
        if any(DENIED + term in said or term in _DECISIVE for term in own - said):
            return False
        if any(term.startswith("grade:") for term in own):  # many things have a grade
            graded = self.subject - _OF_ANY_GRADE
            return bool(graded & said) if graded else not _SIDE_EFFECT.search(statement.sentence)
        if own & _COURSE or "response" in own:
            about = (text for text, terms in statement.clauses.items() if own & terms)
            of_cancer = [text for text in about if not _OF_AN_AILMENT.search(text)]
            if not of_cancer or own <= _COURSE:
                return any(map(_OF_THE_DISEASE.search, of_cancer))
        if _is_point(own):
            return own <= said
        if own & TREATMENTS:
            # A treatment that is told with one of these is another than an option that lacks it.
            telling = TREATMENTS - {"observation", "supportive"} | (self._offered & _DECISIVE)
            more = (said & telling) - own
            more -= {"surgery"} if own & {"induction", "adjuvant"} else set()  # which they imply
            other = any(term.endswith("ectomy") for term in said - own)
            if other and own & TREATMENTS == {"surgery"} and any(map(is_detail, own - said)):
                return False  # another operation
            instead = own & {"observation", "supportive"}
            if instead and not _IN_PLACE_OF_TREATMENT.search(statement.sentence):
                return False
            return own & TREATMENTS <= said and not more
        everyday = len(own) == 1 and all(len(term) < 7 and term.isascii() for term in own)
        if everyday or all(term[0].isdigit() or (len(term) < 3 and term.isascii()) for term in own):
            return any(own <= each and self.subject & each for each in statement.clauses.values())
        return True

    def _sign_in(self, clauses: tuple[Terms, ...]) -> dict[str, float]:
        found = {}
        for terms in clauses if self.subject else ():
            denied = {term[1:] for term in terms if term[0] == DENIED}
            if _share(self.subject, terms | denied) >= _ENOUGH:
                found[self.signs[denied.isdisjoint(self.subject - terms)]] = 0.6
        return found


@lru_cache(maxsize=2**10)
def options_of(question: str, options: tuple[tuple[str, str], ...]) -> Options:
    """`options` are pairs of a label and its text."""
    question = narrowed(question)
    texts = {label: narrowed(text).strip() for label, text in options}
    signs = {_SIGNS.get(text.lower(), polarity(text)): label for label, text in texts.items()}
    scale = next((name for asked, name in _SCALE_ASKED.items() if re.search(asked, question)), "")
    terms = {
        label: _terms(scale + text if _BARE.fullmatch(text) else text)
        for label, text in texts.items()
    }
    is_polar = True in signs or False in signs
    if is_polar and len(texts) == 1:
        signs.setdefault(True, "yes"), signs.setdefault(False, "no")
    return Options(
        {label: own for label, own in terms.items() if own},
        {True: signs[True], False: signs[False]} if {True, False} <= signs.keys() else {},
        terms_of(question) - _FRAME - terms_of("positive negative 阳性 阴性"),
        bool(_ASKS_OF_THE_PAST.search(question)),
    )


def _terms(option: str) -> Terms:
    """A point on a scale speaks for its whole option, and so does what an option asserts."""
    option = re.sub(r"^(?=[TNM](?:[0-4][a-d]?|is)(?:$|[:(,]| [-(]))", "c", option)  # not a sequence
    said = statement_of(option).terms or terms_of(option)
    points = frozenset(term for term in said if ":" in term)
    if points and not said & TREATMENTS and _is_point(terms_of(re.split(r"[:(,]| - ", option)[0])):
        return points
    asserted = frozenset(term for term in said if term[0] != DENIED)
    if asserted & TREATMENTS:
        return frozenset(term for term in asserted - {"alone"} if not term[0].isdigit())
    return asserted if len(asserted) > 1 else said


def _is_point(terms: Terms) -> bool:
    return bool(terms) and all(":" in term for term in terms)


def _sureness(met: Terms) -> float:
    return 0.95 if _is_point(met) else 0.8 if len(met) > 1 else 0.6


def _share(own: Terms, said: Terms) -> float:
    return len(own & said) / len(own)
