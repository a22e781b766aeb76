"""Whether a sentence says that a treatment is decided or given, or only mentions one."""

import re

from carepath.flags.any_case import AnyCase
from carepath.flags.statements import Statement
from carepath.flags.terms import TREATMENTS, Terms, around_treatment, terms_of

FIRM = 0.4
"""The weight below which a mention is too slight to put a gold in doubt."""

_DECIDES = (
    r"\b(?:plan(?!ning)|recommend|decided|decision(?! on)|agree|consen[ts]|receiv|"
    r"start(?!ing)|beg[aui]n|commenc|completed|finished|treat(?:ed)? with|underw|under ?(?:go|way)|"
    r"proceed|delivered|administered|prescri|schedul|booked|listed|arrang|accept|opt(?:ed|s)|"
    r"settled|(?:will|ll|to|should|is) (?:hav|get|give|be\b(?! (?:see|ask))|go for|follow)|needs|"
    r"put on|had a|advis(?!\w+ on)|offered|cho[os]+e|elected|suggest|favou?r|initiated|s/p|"
    r"go\w* ahead|straight to|cycles? (?:\d|of)|(?:MDT|board|outcome|treatment|management)(?::| -)|"
    r"(?:is|and|admitted|referred|placed) for\b)|(?:^|: )for\b|(?<![自执流可])行(?![走动为])|予|"
    r"接受|完成|开始|建议|决定|确定|计划|拟|采用|推荐|选择|同意|安排|日起|先做|(?:方案|治疗|"
    r"意见)[:为]"
)
_TALKS = (  # or names a purpose, an occasion or a choice
    r"\b(?:discuss|talk|explain|informat|educat|booklet|leaflet|about|regarding|ask|between|or\b|"
    r"(?:when|whether|any).*|can\b|guide|deciding|determine|select|risks|effects|role|candida|"
    r"referral|opinion|visit|from|into|during|on the|in \w+ (?:of|for)\b|need to|before $)|"
    r"讨论|指导|评估|以便|(?<![案疗见定])为$|宣教|告知|交代|讲解|介绍|了解|咨询|担心|或|再定|制定|"
    r"有无|以(?:决定|确定)|\b(?:used|needed|MRI|CT) to plan|(?:希望|^待|能否).*"
)
_CUE = re.compile(rf"(?P<decides>{_DECIDES})|{_TALKS}", re.I)
_SAID_OF_IT = AnyCase(  # what follows a treatment that has no cue before it
    r"\b(?:agreed|recommended|planned|booked|scheduled|starts|started|began|commenced|completed|"
    r"finished|advised|chosen|delivered|administered|performed|prescribed|(?:was|been) given|"
    r"under ?way|(?:will|to) (?:follow|start|begin)|alone|only|Gy|\d+ ?(?:mg|cycles))\b|"
    r"\d ?个?(?:周期|疗?程|mg)|完成|开始|[疗术]中\W*$"
)
_ONLY_TALK = AnyCase(
    r"^\S+ (?:causes|involves|uses)|"
    r"^\S+ (?:\S+ )?or (?:chemo|radi|surg)|^\w{2,6}(?:或|与否|指征|方式|知识|提供|知情|"
    r"[的副不].{0,2}[作反])"
)
_IMPLIED = AnyCase(  # @ stands before the treatment
    r"\b(?:then|followed by|starting|tolerat|(?:is|now|currently|continues?) on (?:\w+ )?@|"
    r"\d of|suitable for|"
    r"prefers)|先.*[后再]|^@?再|单纯"
)
_IN_PASSING = re.compile(
    r"\b(?:before|prior to|ahead of|pre|(?:fit|fitness|work-?up|clearance|baseline) for)[ -]"
    r"(?:any |the |starting )?(?:chemo(?!-?rad)|radi|surg|cisp|treat|RT)\w*|"
    r"(?:cholecyst|myom|append\w*|tonsill|vas|polyp)ectomy|(?:GP|day|cataract|hernia|knee|hip|"
    r"dental|sinus|bypass|minor) (?:surgery|operation)|(?:胆囊|阑尾|息肉|肌瘤|活检|"
    r"白内障)(?:切除|手术)|"
    # the name of a treatment that only describes another thing, as in `surgical opinion`
    r"\b(?:surgical|targeted|endocrine|radiation|hormonal)\b(?! (?:therap|treat|resect|excis|agent|"
    r"with|and|to|alone|only|plus))(?= [a-z])|(?<=pain )radiation|\bRT (?:arm|leg|side)|CRT (?:<|"
    r"under|\d ?s)|\b(?:(?:chemo|radio)\w*|surgery|excision|resection) "
    r"(?:biops|specimen|\w+(?:ment|ion|ist|ics?|ogy)\b|team|unit|nurse|ward|review|tour)|"
    r"(?:[放化]+疗|手术|内分泌|靶向)(?:[前科室史]|标本|期间|穿刺|活检|测序|门诊)",
    re.I,
)


def treatment_in(statement: Statement) -> tuple[float, Terms]:
    """How firmly it says that a treatment is decided or given, and its terms if it does.

    The cue must stand in the treatment's own clause, or in the label or heading above it. The
    nearest counts, so `plan to discuss surgery` decides nothing.
    """
    label = statement.heading + "".join(re.findall("^[^:,]{1,30}(?::| -)", statement.sentence))
    firmness, told = 0.0, set[str]()
    for clause, terms in statement.clauses.items():
        if not terms.isdisjoint(TREATMENTS) and _IN_PASSING.search(clause):
            clause = _IN_PASSING.sub("", clause)
            terms &= terms_of(clause) | {"induction", "adjuvant"}
        if not terms.isdisjoint(TREATMENTS):
            before, rest = around_treatment(clause)
            cues = [*_CUE.finditer(before)] or [*_CUE.finditer(label)]
            if (cues and not cues[-1]["decides"]) or _ONLY_TALK.search(rest):
                continue
            implied = _IMPLIED.search(f"{before}@{rest}")
            decided = cues or _SAID_OF_IT.search(rest)
            firmness = max(firmness, 1.0 if decided else FIRM * bool(implied))
        told |= terms
    return firmness, frozenset(told if firmness else ())
