"""Where a reply gives its answer, and whether every word there is accounted for.

The rules say what may stand around an answer, so a word that nobody thought of leaves it unread.
They are regular expressions over the symbols of `words.py`. "The answer is (B), since it is small"
is `am(L),ruvx`: an article, a marker, a letter in brackets, a comma and the word of a reason.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from carepath.answers.careful import afterwards
from carepath.answers.careful.units import Row
from carepath.answers.careful.words import BOX, FRAME, LETTER, LINE
from carepath.answers.patterns import pattern

# An answer is a lead, a list of options and an end.
_LEAD = pattern(rf"(?>(?:[{FRAME}:(\nBMm]|(?<=[fs]),|w,?){{0,16}})")
_ITEM = r"[LW]\)?o?(?:\([rt][^()LW\n]*+\))?"  # "B", "B (to stage it)"
_JOINT = r",?&|(?<=W),?\|(?=W)|,(?![o(]*+[LW]\)?[vxhkdfp])|(?<=L)(?=L)"  # not "B, C is wrong"
_LIST = pattern(rf"{_ITEM}(?>(?:(?:{_JOINT})[aoB(]{{0,3}}+{_ITEM}){{0,40}})")
_BULLET = r"\(?[LW]\)?(?:[:-][^\nLW!d~ie]*+|\.)?"  # a set may come as a line for each option
_BULLETS = pattern(rf"(?:(?<=\n)|(?<=\n\()){_BULLET}(?>(?:\n++{_BULLET}(?=\n|\Z)){{1,40}})")
_PRAISE = r"\)*+[fk]*+(?:y|v[fa]*+(?:p++[onm]?|o)|p)"  # "is the best option"
_TRAIL = rf"(?>(?:[nz)]|f(?![fk]*[vpy]))*)(?:{_PRAISE}|v[afn]*[fn])?[f)]*+"
_REJECTED = r"[,(-]?[b&]?![afoB(]*+[LW]\)*+(?>(?:[,&|]++[o(]*+[LW]\)*+)*)"  # ", not A or C"
_CLAUSE = r"(?!b!)[^.?\n,()]{1,40}?[vhck]"  # up to its verb
_REASON = rf"[,:(-]?r|[,:(-]t|[,:(-]-?(?=[uax_!nbLW]){_CLAUSE}|,[LW]v?d"
_REASON += r"|[,:-]ux[axW]|(?<=L)[,-]-?x[xfh]{6}"  # a clause whose verb we do not know
_END = pattern(rf"{_TRAIL}(?:{_REJECTED})?(?=[.\n]|\Z|{_REASON}|,[ws]|(?<=vaWn)_)")

# With no marker, an answer is what its clause leads up to: "the best plan is", "I would choose".
_FRAMED = pattern(rf"(?>(?:[{FRAME}:(\nw]|(?<=[nf])_(?!a?\Z))*)")
_PRAISED = pattern(_PRAISE)
# The subject may also be what the question asked about, in words that we cannot know.
_SUBJECT = r"[fs]*+(?:[au]|x(?=x?[_t]))[xpnohz&,]*+(?:[_t+(][^!d~iewW|]*)?(?<![_t])"
_DESCRIBED = pattern(rf"(?:{_SUBJECT}|[^!d~ie|]*,t)[fk]*+v[:\n]*+[afopv(]*+|_u[xn],")
_POINTED = pattern(r"[^!dw]*(?:[vc][afopv:\n]*[(o\n]|_a?o)\(*")  # "... is (B)", "by option B"
_QUALIFIED = pattern(r"[fs]*+a?[xnp]*xp*+[no]++[_v:]")  # "the naive diagnosis is"


class Force(IntEnum):
    DESCRIBED = 0  # "The mass in the neck is a lymphoma"
    CHOSEN = 1  # "I would pick B", "B is best", or a reply that opens with B
    DECLARED = 2  # "Answer: B", a box, or a last line that is just B


class Place(NamedTuple):
    """The units in which an answer is given. Without `labels`, it could not be read."""

    force: Force
    start: int
    end: int
    labels: frozenset[str] | None


def settle(row: Row) -> frozenset[str] | None:
    """The options that a reply settles on, if it leaves no doubt of them."""
    return place.labels if (place := place_of(row)) else None


def place_of(row: Row) -> Place | None:
    """Where a reply gives its answer, if that can be read and is left standing.

    The last declaration decides, unless a correction follows. If it cannot be read, nothing is:
    falling back on an earlier one would be a guess. Without one, all that is said must agree.
    """
    places = sorted(_places(row), key=lambda place: place.start)
    if not places:
        return None
    best = max(places)
    later = [place for place in places if place.start > best.start and place.force]
    picks = (place for place in later if re.search("[cp]", row.before(place.start)[1]))
    if later and afterwards.CORRECTION.search(row.symbols, best.end, later[-1].start):
        best = later[-1]
    elif any(x.labels - (best.labels or x.labels) for x in picks if x.labels):
        return None  # it goes on to choose another
    elif best.force < Force.DECLARED:
        best = _agreed(row, [place for place in places if place.force == best.force])
    return best if best.labels and afterwards.stands(row, best.end, best.labels) else None


def declarations(row: Row) -> Iterator[tuple[int, bool]]:
    """Each marker that is not known to be about something else, and whether it is plain.

    "The wrong answer is" and "if ..., the answer is" are about something else. "The naive answer
    is" may be, so it is not plain.
    """
    for marker in list(re.finditer("[MmB]", row.symbols))[-200:]:
        at = marker.start()
        sentence, clause = row.before(at)
        if marker[0] == BOX:
            if not re.search(r"[!d][cfhx(]?\Z", clause):
                yield at, bool(re.search(r"(?:\A|[vcsMmw:&])[afopn(\n]*+\Z", clause))
        elif not (afterwards.ELSEWHERE.search(sentence) or re.search("[!d]", clause[-4:])):
            # A capital opens a sentence even where the last one has no full stop.
            first = row.units[at - len(clause) + len(clause.rstrip("ap"))]
            opens = len(clause) > 3 and row.text[first.start].isupper()
            yield at, bool(opens or _FRAMED.fullmatch(re.split("B|&(?=a)", clause)[-1]))


def _read(row: Row, force: Force, start: int) -> Place:
    """The answer that starts here: framing, options, framing, and then its end or a reason."""
    first = lead.end() if (lead := _LEAD.match(row.symbols, start)) else start
    listed = (row.sets and _BULLETS.match(row.symbols, first)) or _LIST.match(row.symbols, first)
    ended = _END.match(row.symbols, listed.end()) if listed else None
    if listed is None or ended is None:
        return Place(force, start, listed.end() if listed else start, None)
    labels = row.labels(*listed.span())
    # A letter given twice, as in "B, B", is a slip for some other set.
    slip = len(set(labels)) < len(labels) and not re.search("[W\n]", listed[0])
    slip = slip or ("|" in listed[0] and len(set(labels)) > 1)  # only a synonym may follow "or"
    return Place(force, start, ended.end(), None if slip else frozenset(labels))


def _places(row: Row) -> Iterator[Place]:
    covered = set[int]()
    last: Place | None = None
    for at, plain in declarations(row):
        if at not in covered:
            place = _read(row, Force.DECLARED, at + 1)
            covered.update(range(at, place.end))
            value = last and re.fullmatch("BW[z)]*", row.symbols[at : place.end])
            if (place.labels and not value) or not _says_nothing(row, at, last):
                repeats = last and last.labels == place.labels
                yield (last := place if plain or repeats else place._replace(labels=None))
    end = 0
    for option in re.finditer("[LW]", row.symbols):
        if option.start() >= end and option.start() not in covered:
            place = _read(row, Force.CHOSEN, option.start())
            denied = "!" in row.before(option.start())[1]  # "not A, B is best"
            end = option.end() if denied else place.end
            if (force := _force(row, place)) is not None:
                yield place._replace(force=force)


def _says_nothing(row: Row, marker: int, last: Place | None) -> bool:
    """Whether a marker with no readable answer leaves the rest of the reply standing."""
    start, end = row.sentence(marker + 1)
    said, symbol = row.symbols[start:end], row.symbols[marker]
    if row.written(start, start + 1) == "X" or not said.strip(FRAME + ":,"):
        return True  # our own instruction, repeated, or nothing at all
    if last is None:  # "the answer is not A, it is B", "the answer is a lower dose, so B"
        turns = symbol != LINE and re.search(",[sb]", said)
        return bool(turns or re.match(r"![ao(]*+[LW]|[o(]*+[LW]\)?(?:vd|\?)", said))
    if symbol == LINE or not last.labels or LETTER not in row.symbols[last.start : last.end]:
        return False
    # The letter has been stated. This says more of the same option, or is a sum in the working.
    same = re.match(r"(?:x*v)?[ao(]*+[LW][^!d~|&+]{0,3}(?![!d~|&+])", said)
    worded = re.search(r"(?<![\\a-z])[^\W\d]{3}|\b[A-Z]\b", row.written(start, end))
    same = same if set(row.labels(start, end)) == last.labels else None
    return bool(same or (symbol == BOX and not worded))


def _force(row: Row, place: Place) -> Force | None:
    """How firmly options that follow no marker are put forward, if at all."""
    at = place.start
    sentence, clause = row.before(at)
    if afterwards.ELSEWHERE.search(sentence):
        return None
    listed = _LIST.match(row.symbols, at)
    praised = listed and _PRAISED.match(row.symbols, listed.end())
    if _FRAMED.fullmatch(clause) and (praised or re.search("[cp]|[no].*[v:]", clause)):
        return Force.CHOSEN  # a place even if it cannot be read
    if place.labels is None or _QUALIFIED.match(clause):
        return None
    turns = sentence == "s," or (at > 2 and re.fullmatch(r"(?:w|![kc]*[LW]?)[,:]", sentence))
    if (turns or re.search("[svw]", clause)) and _FRAMED.fullmatch(clause):
        return Force.CHOSEN
    opens = re.fullmatch(r"(?:[^!d]*:\n++)?[(aon]*+", sentence)
    if opens and (force := _placed(row, place)) is not None:
        return force
    if row.short:  # the question is known, so the subject has to be in its words
        return Force.DESCRIBED if _FRAMED.fullmatch(clause) else None
    worded = "(" * (len(row.written(at, at + 1)) > 1)
    if row.symbols[at] == LETTER and _POINTED.fullmatch(clause + worded):
        return Force.CHOSEN
    subjects = (clause, clause.rpartition("&")[2], sentence)
    if not any(map(_DESCRIBED.fullmatch, subjects)):
        return None
    concludes = sentence.startswith("s") and row.sentence(place.end)[1] >= row.end
    return Force.CHOSEN if concludes else Force.DESCRIBED


def _placed(row: Row, place: Place) -> Force | None:
    """An answer known by where it stands. A list that goes through the options is not one."""
    symbols, at = row.symbols, place.start
    before = symbols[max(0, at - 9) : at].rstrip("(aon")
    ends_line = re.match(r"\.?(?:\n|\Z)", symbols[place.end : place.end + 2])
    bare = ends_line and symbols[at] == LETTER and len(row.written(at, place.end)) <= 3
    in_a_list = not row.listed.keys() <= (place.labels or set())
    if re.match(r"\.a?W[^.\n]", symbols[place.end : place.end + 4]):
        return None  # "B. Surgery is harmful" only comments on an option
    if not before.strip("\n") and at < 9:
        return Force.CHOSEN if bare or not in_a_list else None
    if bare and before.endswith("\n") and place.end >= row.end:
        return Force.DECLARED
    # A line that follows one with no full stop may be the rest of it.
    runs_on = symbols[at] != LETTER and not before.endswith((".\n", ":\n", "\n\n"))
    in_a_list = in_a_list and not (bare and before.endswith("."))
    if in_a_list or runs_on or not (ends_line or before.endswith("\n")):
        return None
    introduced = symbols[at] == LETTER and not before.endswith(".\n")
    return Force.CHOSEN if bare or introduced else Force.DESCRIBED


def _agreed(row: Row, places: list[Place]) -> Place:
    """The last of these places, if they agree. In a set, each may add an option."""
    last = places[-1]
    read = {place.labels for place in places if place.labels}
    labels = frozenset[str]().union(*read)
    named = {label for x in places if not x.labels for label in row.labels(x.start, x.end)}
    agree = last.labels and named <= labels and (row.sets or len(read) == 1)
    if agree and (row.sets or last.force is Force.DESCRIBED):
        # So weak a statement counts only if no other option is left in play.
        named_at = re.finditer("[LWx]" if row.sets else "[Wx]|(?<=[(o])L", row.symbols)
        others = (x.start() for x in named_at if not labels.issuperset(row.labels(*x.span())))
        agree = all(afterwards.denied(row, at) for at in others)
    return last._replace(labels=labels if agree else None)
