"""The questions put about a patient, with options whose order and wording give nothing away."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import product
from string import ascii_uppercase
from typing import Any

from carepath.synth.cases import Person, stream
from carepath.synth.gold import Gold, Staging
from carepath.synth.rules import Row, Rules
from carepath.synth.timeline import CUTOFFS, Record

Task = dict[str, Any]

T_CATEGORIES = ("T1", "T2", "T3", "T4")
N_CATEGORIES = ("N0", "N1", "N2", "N3")
STAGES = {8: ("I", "II", "III", "IVA", "IVB"), 9: ("IA", "IB", "II", "III", "IVA", "IVB")}
PLATINUMS = ("cisplatin", "carboplatin")
_WITHOUT_DRUGS = ("radiotherapy", "surgery")
_BASELINE = ("baseline-nasopharynx", "baseline-neck")


def plan_menu(person: Person, stagings: Sequence[Staging]) -> tuple[str, ...] | None:
    """The plans on offer to these patients, or None if no menu is fair to all of them.

    There are two menus, with concurrent or with adjuvant chemotherapy. A plan on which the
    guidelines disagree is never on the patient's menu, and the preferred one always is.
    """
    fair = []
    for variable in ("concurrent", "adjuvant"):
        menu = ("radiotherapy", "surgery", "induction", "systemic", variable)
        if all(s.plan.then in menu and not set(s.plan.disputed) & set(menu) for s in stagings):
            fair.append(menu)
    return stream(person.key, "menu").choice(fair) if fair else None


def tests_on_record(person: Person) -> set[str]:
    """Tests that are done or pending when the work-up is asked for."""
    early = {"ebv"} if person.ebv_timing in ("before_referral", "pending_at_workup") else set()
    return early | ({"bloods"} if person.bloods_done else set())


def group_of(id_: str, person: Person) -> dict[str, str]:
    """The constant-answer baseline compares texts, so each language has its own group."""
    return {} if person.language == "en" else {"group": f"{id_}-{person.language}"}


class Examiner:
    """Writes one patient's tasks. Options are shuffled by person, so twins see the same ones."""

    def __init__(self, record: Record, rules: Rules) -> None:
        self._record = record
        self._rules = rules
        self._person = record.person
        self._writer = record.writer
        self._letters: dict[str, dict[str, str]] = {}

    def before_staging(self, not_offered: Collection[str] = ()) -> list[Task]:
        diagnosis = self._choice(
            "diagnosis",
            "diagnosis",
            self._writer.terms("diagnosis"),
            right=[self._person.diagnosis],
            needs=("histology", "stains"),
        )
        return [self._workup(not_offered), diagnosis]

    def other_disease(self) -> list[Task]:
        row = self._rules.decide("other_disease", diagnosis=self._person.diagnosis)
        options, needs = self._writer.terms("other_plan"), ("histology", "stains")
        return [self._choice("other-plan", "treatment", options, right=row.right, needs=needs)]

    def carcinoma(self, gold: Gold, menu: Sequence[str]) -> list[Task]:
        return [
            *self._staging(gold.staging),
            self._plan(gold.staging, menu),
            *self._toxicity(gold),
            *self._follow_up(gold),
        ]

    def _choice(
        self,
        id_: str,
        phase: str,
        options: Mapping[str, str],
        *,
        right: Sequence[str],
        needs: Iterable[str],
        moment: str | None = None,
    ) -> Task:
        names = stream(self._person.key, "options", id_).sample(list(options), len(options))
        letters = self._letters[id_] = dict(zip(names, ascii_uppercase, strict=False))
        answer, *accept = (letters[name] for name in right if name in letters)
        edition = self._writer.term("edition", str(self._person.edition))
        return {
            "id": id_,
            "phase": phase,
            **group_of(id_, self._person),
            "cutoff": self._record.date(CUTOFFS[moment or phase]),
            "question": self._writer.term("question", id_, edition=edition),
            "options": {letters[name]: options[name] for name in names},
            "answer": answer,
            **({"accept": accept} if accept else {}),
            "needs": self._record.ids(*needs),
        }

    def _workup(self, not_offered: Collection[str]) -> Task:
        tests = {k: text for k, text in self._writer.terms("test").items() if k not in not_offered}
        done = tests_on_record(self._person)
        advice = {test: self._rules.decide("workup", test=test).then for test in tests}
        ordered = [test for test in tests if advice[test] == "order" and test not in done]
        either = [[test] for test in tests if advice[test] == "either"] or [[]]
        needs = ("endoscopy", *sorted(done - {"ebv"}))
        if self._person.ebv_timing == "before_referral":
            needs = (*needs, "ebv")
        task = self._choice("workup", "workup", tests, right=ordered[:1], needs=needs)
        letters = self._letters["workup"]
        answer, *accept = (sorted(letters[test] for test in ordered + one) for one in either)
        needed = task.pop("needs")
        return task | {"answer": answer, "accept": accept, "needs": needed}

    def _staging(self, staging: Staging) -> list[Task]:
        edition, term = self._person.edition, self._writer.term
        t, n = ({name: name for name in names} for names in (T_CATEGORIES, N_CATEGORIES))
        stages = {stage: term("stage", "name", stage=stage) for stage in STAGES[edition]}
        tasks = [
            self._choice("t-stage", "staging", t, right=[staging.t], needs=_BASELINE[:1]),
            self._choice("n-stage", "staging", n, right=[staging.n], needs=_BASELINE[1:]),
        ]
        for task in tasks:
            task.pop("group", None)
        needs = (*_BASELINE, "distant")
        group = self._choice("stage-group", "staging", stages, right=[staging.stage], needs=needs)
        group["group"] = f"{group.get('group', 'stage-group')}-ajcc{edition}"
        return [*tasks, group]

    def _plan(self, staging: Staging, menu: Sequence[str]) -> Task:
        term = self._writer.term
        options = {
            _plan_name(plan, platinum): term("plan", plan, platinum=term("word", platinum))
            for plan, platinum in product(menu, PLATINUMS)
        }
        right = [_plan_name(plan, staging.platinum) for plan in staging.plan.right]
        needs = (*_BASELINE, "distant", "ebv", "renal", "audiogram", "fitness")
        task = self._choice("plan", "treatment", options, right=right, needs=needs)
        return task | {"fits": self._fits(staging)}

    def _fits(self, staging: Staging) -> dict[str, Any]:
        """The plans that are not wrong for each T and N that a model might have answered.

        M, the adverse features and fitness for cisplatin stay the patient's own.
        """
        answers = {}
        t_letters, n_letters, letters = (
            self._letters[id_] for id_ in ("t-stage", "n-stage", "plan")
        )
        for t, n in product(t_letters, n_letters):
            row = self._rules.decide("plan", t=t, n=n, m=staging.m, adverse=staging.adverse)
            names = (_plan_name(plan, staging.platinum) for plan in (*row.right, *row.disputed))
            fitting = sorted(letters[name] for name in names if name in letters)
            answers[f"{t_letters[t]},{n_letters[n]}"] = fitting
        return {"given": ["t-stage", "n-stage"], "answers": answers}

    def _toxicity(self, gold: Gold) -> list[Task]:
        toxicity, needs = gold.toxicity, ("counts", "review")
        grades = self._writer.terms("grade")
        actions = self._five_of("action", toxicity.action)
        return [
            self._choice("toxicity-grade", "toxicity", grades, right=[toxicity.grade], needs=needs),
            self._choice(
                "toxicity-action", "toxicity", actions, right=toxicity.action.right, needs=needs
            ),
        ]

    def _follow_up(self, gold: Gold) -> list[Task]:
        exam = "late" if self._record.ids("late-neck") else "response"
        response = self._choice(
            "response",
            "follow_up",
            self._writer.terms("response"),
            right=[gold.response],
            needs=(*_BASELINE, "response-nasopharynx", "response-neck", "distant_after"),
            moment="response",
        )
        next_step = self._choice(
            "next-step",
            "follow_up",
            self._five_of("next_step", gold.next_step),
            right=gold.next_step.right,
            needs=(f"{exam}-nasopharynx", f"{exam}-neck", "ebv-late", "distant_after"),
            moment=exam,
        )
        return [response, next_step]

    def _five_of(self, group: str, row: Row) -> dict[str, str]:
        """The preferred answer and four others, none of them disputed."""
        texts = self._writer.terms(group)
        others = [name for name in texts if name != row.then and name not in row.disputed]
        chosen = stream(self._person.key, "distractors", group).sample(others, min(4, len(others)))
        return {name: texts[name] for name in texts if name in (row.then, *chosen)}


def _plan_name(plan: str, platinum: str) -> str:
    return plan if plan in _WITHOUT_DRUGS else f"{plan}/{platinum}"
