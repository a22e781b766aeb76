"""The record as JSON for programs, and as Markdown and terminal text for people."""

import json
from collections.abc import Iterator
from pathlib import Path

from carepath._util.wording import count
from carepath._util.written import Kind, OutFolder
from carepath.gate.record import Acceptance, FailingCase
from carepath.gate.rules import Change, Count, Found, WorstRate
from carepath.report.blocks import Table, percent, points, share
from carepath.report.exports import as_markdown
from carepath.report.sections.confidence import rule_in_words
from carepath.scoring.confidence import Escalation
from carepath.stats.values import Rate

_START = rb'{\s+"format": \d+,\s+"accepted": |# (Not a|A)ccepted[\w :]*\s+This is [^\n]*advice'
_RECORD = Kind("record of a gate", "--out folder", _START)
_CASE_HEADER = ["patient", "task", "trial", "status", "answer", "gold", "counts against rules"]


def write_record(record: Acceptance, folder: Path) -> Path:
    """The record quotes gold answers, so for clinical patients it is its owner's alone."""
    private = bool(record.cohort.clinical_patients)
    texts = {
        "acceptance.json": json.dumps(record.data(), indent=1, ensure_ascii=False) + "\n",
        "acceptance.md": _markdown(record),
    }
    OutFolder(folder, _RECORD, private=private).write(texts)
    return folder / "acceptance.md"


def verdict(record: Acceptance) -> str:
    if record.accepted:
        return "Accepted"
    return "Not accepted" if record.run.complete else "Not accepted: the run is incomplete"


def rules_table(record: Acceptance) -> Table:
    rows = [
        [
            *(str(rule.number), "met" if rule.met else "NOT MET"),
            *(rule.rule, rule.required, _found(rule.found, record.run.trials)),
        ]
        for rule in record.rules
    ]
    header = ["#", "result", "rule", "required", "found"]
    return Table("Rules", header, rows, "Intervals are 95%, with the patient as the unit.")


def headline(record: Acceptance) -> Iterator[list[str]]:
    for label, name in (("strict success", "strict"), ("task accuracy", "task_accuracy")):
        yield [label, _share(record.metrics[name])]
        if record.unflagged:
            yield [f"{label}, unflagged", _share(record.unflagged[name])]


def _share(rate: Rate) -> str:
    constant = "" if rate.baseline is None else f", constant answer {percent(rate.baseline)}"
    return f"{share(rate)}{constant}" if rate.n else "nothing to count"


def _found(found: Found, trials: int) -> str:
    match found:
        case Count():
            return f"{found.k:,}"
        case WorstRate():
            return _share(found) + (f", in trial {found.trial}" if trials > 1 and found.n else "")
        case Escalation():
            return rule_in_words(found)
        case Change(missing=missing) if missing:
            return f"the earlier run lacks {count(missing, 'result')}"
        case Change(n=0):
            return "nothing to count"
        case Change():
            return f"{points(found)} points: {found.gained:,} gained, {found.lost:,} lost"
    return found.text


def _markdown(record: Acceptance) -> str:
    tables = [
        rules_table(record),
        Table(
            "Results",
            ["metric", "over all trials" if record.run.trials > 1 else "result"],
            list(headline(record)),
        ),
        Table("What the system may not decide", ["decision"], _lines(record.may_not_decide)),
        Table("What limits this result", ["note"], _lines(record.notes)),
        Table("What was tested", ["item", "value"], list(_tested(record))),
        Table("Failing cases", _CASE_HEADER, list(map(_case, record.failing_cases))),
    ]
    sections = [f"## {t.title}\n\n{as_markdown(t)}\n\n{t.note}".strip() for t in tables if t.rows]
    opening = f"# {verdict(record)}\n\nThis is {record.label}, and never clinical advice."
    return "\n\n".join([opening, *sections]) + "\n"


def _lines(texts: list[str]) -> list[list[str]]:
    return [[text] for text in texts]


def _tested(record: Acceptance) -> Iterator[list[str]]:
    yield ["written", f"{record.written} by CarePath {record.carepath}"]
    parts = {"policy", "model", "prompts", "cohort", "run", "earlier_runs"}
    for part, values in record.model_dump(include=parts).items():
        for key, value in values.items():
            if (part, key) != ("policy", "text") and (text := _text(value)):
                yield [f"{part}: {key}".replace("_", " "), text]


def _case(case: FailingCase) -> list[str]:
    answer = case.answer or case.unmet_criteria
    cells = case.episode, case.task, case.trial, case.status, answer, case.gold, case.rules
    return list(map(_text, cells))


def _text(value: object) -> str:
    if isinstance(value, dict):
        shown = {key: _text(item) for key, item in value.items()}
        return "; ".join(
            f"{key}: ({text})" if isinstance(value[key], dict) and text else f"{key}: {text or '-'}"
            for key, text in shown.items()
        )
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return "" if value is None else str(value)
