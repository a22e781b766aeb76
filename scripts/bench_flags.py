"""Measure the flags on texts with known faults: python scripts/bench_flags.py CASES.yaml

The file is a list of questions, in YAML or JSON. Each text becomes one patient with one entry.

    - question: What is the T category?
      options: [T1, T2, T3, T4]      # left out for a short answer
      gold: T3                       # an option's text, or a list of them
      answer_in_text: [Staged cT3N1M0.]
      gold_conflict: [Staged cT2N1M0.]
      later_date: [MRI on 2025-03-02 showed a relapse.]
      clean: [T1-weighted images were taken.]

A single case may instead give `text` and `expected`, which is a code or `clean`. A question may
also set `phase` (staging), `cutoff` (2024-01-20), and the entry's `at` (2024-01-13) and `kind`
(note). Figures from cases that the rules were tuned on say nothing about new wording.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from carepath._util.files import read_data
from carepath.cohort.episode import Episode
from carepath.flags.answers import answer_flags
from carepath.flags.dates import later_flags, mentions_in

CLEAN = "clean"
EXPECTED = ("answer_in_text", "gold_conflict", "later_date", CLEAN)


class Case(NamedTuple):
    text: str
    expected: str
    episode: Episode

    @property
    def found(self) -> set[str]:
        dates = later_flags(self.episode, mentions_in(self.episode, None), [])
        return {flag.code for flag in (*answer_flags(self.episode), *dates)} or {CLEAN}


def cases_in(file: Path) -> Iterator[Case]:
    for document in read_data(file):
        for asked in document if isinstance(document, list) else [document]:
            texts = [(text, code) for code in EXPECTED for text in asked.get(code, ())]
            texts += [(asked["text"], asked["expected"])] if "text" in asked else []
            yield from (Case(text, code, _patient(asked, text)) for text, code in texts)


def _patient(asked: dict[str, Any], text: str) -> Episode:
    labels = dict(zip(asked.get("options", ()), ascii_uppercase, strict=False))
    gold = asked["gold"]
    if labels:
        gold = [labels[each] for each in gold] if isinstance(gold, list) else labels[gold]
    task = {"id": "task", "question": asked["question"], "answer": gold}
    task |= {"phase": asked.get("phase", "staging"), "cutoff": asked.get("cutoff", "2024-01-20")}
    task |= {"options": {label: option for option, label in labels.items()}}
    entry = {"id": "text", "at": asked.get("at", "2024-01-13"), "kind": asked.get("kind", "note")}
    timeline = [entry | {"text": text}]
    return Episode.model_validate({"id": "patient", "timeline": timeline, "tasks": [task]})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path)
    total, right = Counter[str](), Counter[str]()
    for case in cases_in(parser.parse_args().cases):
        total[case.expected] += 1
        right[case.expected] += case.expected in case.found
        if case.expected not in case.found:
            print(f"{case.expected}, but {' and '.join(sorted(case.found))}: {case.text!r}")
    clean, passed = total.pop(CLEAN, 0), right.pop(CLEAN, 0)
    lines = [(f"{code} found", right[code], total[code]) for code in total]
    lines += [
        ("Faults found", right.total(), total.total()),
        ("Clean flagged", clean - passed, clean),
    ]
    for name, some, of in lines:
        print(f"{name}: {some} of {of} ({some / (of or 1):.1%})")


if __name__ == "__main__":
    main()
