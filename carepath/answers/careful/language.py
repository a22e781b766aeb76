"""The words by which English and Chinese deny, doubt, suppose and correct.

Of other languages, only enough is known to read the answer line.
"""

import re

from carepath.answers.patterns import pattern
from carepath.answers.text import narrow

_ANSWER_WORDS = narrow(
    "antwort|antwoord|r[ée]ponse|respuesta|resposta|risposta|r[ăa]spuns|svar|vastaus|válasz"
    "|odpowied[źz]|odpověď|ответ|відповідь|απάντηση|cevap|yanıt|jawa[bp]an|sagot|jibu"
    "|ìdáhùn|idahun|đáp án|(?:câu )?trả lời|คำตอบ|答え|回答|解答|正解|정답|답변|답"
    "|(?:ال)?[إا]جابة|(?:ال)?جواب|پاسخ|ה?תשובה|उत्तर|जवाब|উত্তর|பதில்|సమాధానం"
)
_BEFORE_ANSWER = narrow(
    "die|meine|endgültige|finale|richtige|korrekte|het|mijn|juiste|definitieve|la|ma|mi|mia|a"
    "|minha|bonne|мой|окончательный|итоговый|правильный|остаточна|ostateczna|poprawna|doğru"
    "|nihai|son|slutligt|最終的な|最終|最终|최종|따라서|したがって、?|よって、?"
    "|अंतिम|सही|চূড়ান্ত"
)
_AFTER_ANSWER = narrow(
    "finale?|définitive|definitiva|correc?t[ae]|corretta|esatta|akhir|đúng|cuối cùng|สุดท้าย"
    "|النهائية?|الصحيحة?|نهایی|ה?סופית"
)
# It must open a sentence: these words also mean a tumour's response, and "wrong answer" is unknown.
TRANSLATED_MARKER = (
    rf"(?:^|(?<=[.!。]))[ #*_>\[【-]{{0,9}}+(?:(?:{_BEFORE_ANSWER}) ?){{0,2}}"
    rf"(?:{_ANSWER_WORDS})(?:e?s|en)?(?: ?(?:{_AFTER_ANSWER}))?"
    r"(?:[ *_】]{0,9}+:| (?:ist|lautet|est|es|é|è|is|adalah|là)\b[ *]{0,9}+:?"
    r"|[は은][、,:]?)"
)
COPULA = "です|である|だ|입니다|이다"
"""What closes the answer's sentence in Japanese and Korean."""
FINAL = pattern(r"\bfinal|最[终終]|endgültig|d[ée]finiti|окончательн|최종", re.I)
# In lower case and before a capital, since some are also option letters or English words.
OTHER_OR = (
    "(?:(?-i:oder|ou|o|oppure|of|eller|tai|sau|vagy|lub|albo|nebo|или|або|ή|veya|ya da|atau|hoặc"
    "|hay|au|หรือ|または|か|또는|أو|یا|או|या|বা)(?= ?(?-i:[A-Z])\\b))"
)
OTHER_AND = (
    "(?:(?-i:und|et|y|e|en|och|og|ja|și|és|oraz|и|та|και|ve|dan|và|na|และ|と|및|와|과|و|और|এবং)"
    "(?= ?(?-i:[A-Z])\\b))"
)

_LOOK_BACK = 80
_CLAUSE_BREAK = pattern(r"[,;:!?。\n]|\.(?!\d)|\bbut\b|而是|但", re.I)
_SENTENCE_BREAK = pattern(r"[;!?。\n]|\.(?!\d)")
_DENIAL = pattern(
    r"\b(?:not|no|never|neither|nor|cannot|unable|without|against|avoid\w*|exclud\w+|reject\w*"
    r"|eliminat\w+|rul\w+ out|rather than|instead of|unlikely|incorrect|wrong|absence of"
    r"|negative for|free of)\b|n't\b"
    r"|不(?!良|过|仅|难|同)|未(?!分化)|[无没勿]|非(?!常|角化)|排除|除外|避免|错误",
    re.I,
)
_REJECTION = pattern(
    r"(?:\b(?:not|never|nor|avoid|rather than|instead of)|n't|不是|不要|不选|不能|而非|并非|排除)"
    r"(?: (?:be|choose|pick|select|write|say|output|use|answer|option))?[ *$选]*+(?:\\[(\[])?$",
    re.I,
)
_CONDITION = pattern(r"\b(?:if|unless|whether|suppose|were it)\b|如果|假如|假设|若|是否", re.I)
# Unlike a condition, an aside ends at a "but".
_ASIDE = pattern(
    r"\b(?:(?:some|one|others) (?:might|may|would|could)"
    r"|tempt\w+|at first|initially|originally|for example|e\.g)\b|原本|起初|最初|有人|例如",
    re.I,
)
_TURN = pattern(r"\b(?:but|however)\b|但|不过|最终", re.I)
_DISMISSAL = pattern(
    r"[\s*_)\]】]*+(?:(?:is|are|was|would be|seems)\s++(?:\w+ly\s++)?"
    r"(?:not\b|wrong|incorrect|inappropriate|unlikely|excluded|ruled out|contraindicated|absent"
    r"|spared|intact|normal|less\b)"
    r"|(?:is|was|are|does|would)n't|(?:does|would|should|can) ?not\b|can be (?:excluded|ruled out)"
    r"|(?:选项|项)?(?:是|并|也|均|都|则)?(?:不(?!良|仅)|错|有误|未见|未受|无明显|可排除|正常|阴性))",
    re.I,
)
CORRECTION = pattern(
    r"\b(?:wait|actually|on reflection|on second thoughts?|correction|reconsider\w*"
    r"|I was wrong|my mistake|scratch that)\b|等等|等一下|更正|纠正|重新考虑|看错|(?<![A-Z项])不对",
    re.I,
)
# After T1 or T2, these words make it an MRI sequence or a vertebra and not a stage.
SEQUENCE = pattern(
    r"[ -]?(?:加权|增强|序列|平扫|信号|像|压脂|椎|[低高等]信号|\+ ?C|weighted|images?|sequences?"
    r"|signal|hyper|hypo|iso|contrast|post|fat|vertebra)",
    re.I,
)
REFUSAL = pattern(
    r"\b(?:I(?:'m| am)? (?:sorry|unable|not able|cannot|can't|can not|do not|don't)|as an AI"
    r"|cannot be determined|(?:insufficient|not enough) (?:information|data|evidence)"
    r"|(?:please|could you) provide)\b|抱歉|无法(?:判断|确定|回答|给出|提供)|(?:信息|资料)不足",
    re.I,
)


def _since_last(breaks: re.Pattern[str], text: str, position: int) -> str:
    return breaks.split(text[max(0, position - _LOOK_BACK) : position])[-1]


def denied(text: str, position: int) -> bool:
    """Whether the clause that leads up to `position` is a negative one."""
    return bool(_DENIAL.search(_since_last(_CLAUSE_BREAK, text, position)))


def rejected(text: str, position: int) -> bool:
    """Whether a denial stands right before `position`. A box is too firm for any other to undo."""
    return bool(_REJECTION.search(text[max(0, position - _LOOK_BACK) : position]))


def supposed(text: str, position: int) -> bool:
    """Whether the sentence so far is about another case, person or moment."""
    sentence = _since_last(_SENTENCE_BREAK, text, position)
    return bool(_CONDITION.search(sentence) or _ASIDE.search(_TURN.split(sentence)[-1]))


def asked(text: str, position: int) -> bool:
    """Whether what ends at `position` is put as a question."""
    return text.startswith(("?", "吗"), position)


def dismissed(text: str, position: int) -> bool:
    """Whether what ends at `position` is then called wrong or absent."""
    return bool(_DISMISSAL.match(text, position, position + _LOOK_BACK))


def asserted(text: str, start: int, end: int) -> bool:
    """Whether the words from `start` to `end` are put forward as true."""
    doubted = asked(text, end) or supposed(text, start)
    return not (doubted or denied(text, start) or dismissed(text, end))
