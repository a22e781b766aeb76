"""Ways to score on a cohort without reasoning about the patient."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from rich.console import RenderableType
from scipy.special import bdtrc

from carepath._util.console import table
from carepath._util.wording import count
from carepath.cohort.constants import LABEL, TEXT, Rule, answer_by, rule_for
from carepath.cohort.episode import Answerable, Task
from carepath.cohort.gold import is_right
from carepath.engine.plan import RunPlan
from carepath.scoring.baseline import as_replied

_MOST_ROWS = 24
_FALSE_ALARMS = 0.01
"""The chance that a fair cohort gets a warning about letters or lengths, over all its groups."""


@dataclass
class Blind:
    """How often a rule that reads nothing is right, and how often luck would make it so."""

    right: int = 0
    tries: int = 0
    luck: float = 0

    def add(self, right: bool, chance: float) -> None:
        self.right += right
        self.tries += 1
        self.luck += chance

    @property
    def p_value(self) -> float:
        """Binomial at the mean chance, which errs towards silence where chances differ."""
        return float(bdtrc(self.right - 1, self.tries, self.luck / self.tries)) if self.right else 1

    def __str__(self) -> str:
        luck = _percent(self.luck, self.tries)
        return f"{self.right:,} of {count(self.tries, 'task')}, where luck gives {luck}"


@dataclass
class Group:
    """The counts of one task group. Each field of a task with `fields` is a question of its own."""

    tasks: int = 0
    constant: int = 0
    constant_text: str = ""
    single: int = 0
    luck: float = 0
    letters: defaultdict[str, Blind] = field(default_factory=lambda: defaultdict(Blind))
    longest: Blind = field(default_factory=Blind)

    def add(self, question: Answerable) -> None:
        if question.form.kind != "choice":
            return
        right = {label for label in question.options if is_right(question, label)}
        chance = len(right) / len(question.options)
        self.single += 1
        self.luck += chance
        for label in question.options:
            self.letters[label].add(label in right, chance)
        most = max(map(len, question.options.values()))
        longest = [label for label, text in question.options.items() if len(text) == most]
        if len(longest) == 1:
            self.longest.add(longest[0] in right, chance)

    def row(self) -> list[str]:
        letter = max(sorted(self.letters), key=lambda each: self.letters[each].right, default=None)
        return [
            self.constant_text,
            f"{self.tasks:,}",
            _percent(self.constant, self.tasks),
            _percent(self.luck, self.single),
            f"{letter} {_percent(self.letters[letter].right, self.single)}" if letter else "-",
            _percent(self.longest.right, self.longest.tries),
        ]

    def warnings(self, level: float) -> Iterator[str]:
        for letter, blind in self.letters.items():
            if blind.p_value < level / len(self.letters):
                yield f"{letter} is right in {blind}. Add cohort.shuffle_options=true."
        if self.longest.p_value < level:
            yield f"the longest option is right in {self.longest}. Even out their lengths."


def check(plan: RunPlan) -> Iterator[RenderableType]:
    whole, groups = Group(), defaultdict[str, Group](Group)
    policy, matching = plan.config.extraction, plan.config.matching
    for episode in plan.cohort:
        for task in (task for task in episode.tasks if not task.rubric):
            rule = rule_for(task, plan.cohort.constants(matching))
            constant = as_replied(task, answer_by(task, rule), policy, matching)
            for group in (whole, groups[task.group]):
                group.tasks += 1
                group.constant += constant.correct
                for question in task.fields.values() or [task]:
                    group.add(question)
            if constant.answer is not None and not task.fields:
                groups[task.group].constant_text = _shortened(_in_words(task, rule))
    if not groups:
        return
    largest = sorted(groups, key=lambda name: -groups[name].tasks)[:_MOST_ROWS]
    rows = [[name, *group.row()] for name, group in groups.items() if name in largest]
    header = ["group", "constant answer", "tasks", "constant", "luck", "letter", "longest"]
    part = f" (the {_MOST_ROWS} largest of {len(groups):,} groups)" * (len(groups) > _MOST_ROWS)
    yield table(f"Shortcuts{part}", header, [*rows, ["all tasks", *whole.row()]], left=2)
    level = _FALSE_ALARMS / 2 / (len(groups) + 1)
    found = [f"{name}: {text}" for name, group in groups.items() for text in group.warnings(level)]
    # A skew spread thinly over many small groups shows only in their sum.
    found = [f"all tasks: {text}" for text in whole.warnings(level) if len(groups) > 1] + found
    yield from (f"warning: {text}" for text in found[:_MOST_ROWS])
    if len(found) > _MOST_ROWS:
        yield f"warning: and {len(found) - _MOST_ROWS:,} more like these."
    if not found:
        yield "No shortcut found in the letters or the lengths of the options."


def _in_words(task: Task, rule: Rule) -> str:
    (kind, *names), answer = rule[""], answer_by(task, rule) or ()
    if kind != TEXT:
        return f"always {' + '.join(names)}" if kind == LABEL else "by number of options"
    labels = [answer] if isinstance(answer, str) else answer
    return " + ".join(task.options.get(label) or label for label in labels)


def _percent(part: float, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"


def _shortened(text: str) -> str:
    return text if len(text) <= 24 else text[:23] + "…"
