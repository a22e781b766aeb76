"""The tasks behind a comparison: where runs differ, and where they agree against the gold."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from carepath.answers import Value
from carepath.cohort.episode import Answerable, Episode, Task
from carepath.cohort.gold import gold_of, same_answer
from carepath.scoring.flagged import flags_of
from carepath.scoring.measures import answer_class
from carepath.scoring.ranking import BASELINES, Contest
from carepath.scoring.results import TaskResult
from carepath.stats.values import Record, absent

AGREEING = 3 / 4
"""Of the models. With fewer, the list is one of hard tasks."""

_Trials = Sequence[Sequence[TaskResult]]
_Way = tuple[str, str, object]
"""A way to give one answer throughout: by its text or letter, where, and which."""


class ChangedTask(Record):
    """`right` and `wrong` name runs. `trial` counts from 0."""

    episode: str
    task: str
    trial: int
    right: list[str]
    wrong: list[str]


class GoldToCheck(Record):
    """`agree` of the `models` gave this `answer`. The runs of one model count once."""

    episode: str
    task: str
    gold: str
    answer: str
    agree: int
    models: int
    flag: str | None = absent()
    """`gold_conflict`, if a text of the record also states another option than the gold."""


def changed_tasks(contest: Contest) -> list[ChangedTask]:
    """Those that one run has right and another wrong. What the first run has right comes first."""
    names, found = list(contest.runs), []
    for episode, played in _patients(contest, names):
        for trial in range(contest.trials):
            for at, task in enumerate(episode.tasks):
                results = {name: of[trial][at] for name, of in played.items() if of[trial:]}
                marks = {name: each.correct for name, each in results.items() if not each.missing}
                right, wrong = ([n for n in marks if marks[n] == side] for side in (True, False))
                if right and wrong:
                    place = {"episode": episode.id, "task": task.id, "trial": trial}
                    found.append(ChangedTask(**place, right=right, wrong=wrong))
    return sorted(found, key=lambda each: [name not in each.right for name in names])


def golds_to_check(contest: Contest) -> list[GoldToCheck]:
    """Most agreement first. A control's answers are wrong by design, and a baseline's are blind."""
    models = defaultdict[str, list[str]](list)
    for name in () if contest.control else contest.tested:
        if (manifest := contest.runs[name].results.manifest).model.backend not in BASELINES:
            keys = manifest.config["model"]  # recorded replies with no name go by their file
            models[
                manifest.model.settings.get("name") or keys.get("path") or manifest.model_name
            ].append(name)
    needed = max(2, AGREEING * len(models))
    if len(models) < needed:
        return []
    habits, disputed = _Habits(), []
    flags = [flags_of(run.results) for run in contest.runs.values()]
    for episode, played in _patients(contest, [name for of in models.values() for name in of]):
        for at, task in enumerate(episode.tasks):
            given = {
                model: [trial[at] for name in names for trial in played[name]]
                for model, names in models.items()
            }
            answers = {m: of[0] for m, of in given.items() if not task.rubric and _steady(of)}
            habits.add(task, answers)
            sides = defaultdict[object, list[str]](list)
            for model in (model for model, each in answers.items() if not each.correct):
                sides[answer_class(task, answers[model].answer)].append(model)
            if len(side := max(sides.values(), key=len, default=[])) >= needed:
                answer = answers[min(side)].answer
                place = {"episode": episode.id, "task": task.id, "models": len(models)}
                texts = {"gold": _written(task, gold_of(task)), "answer": _written(task, answer)}
                if any("gold_conflict" in of.get(episode.id, {}).get(task.id, ()) for of in flags):
                    texts["flag"] = "gold_conflict"
                disputed.append((place | texts, _ways(task, answer), side))
    found = (
        GoldToCheck(**keys, agree=sum(not habits.has(model, ways) for model in side))
        for keys, ways, side in disputed
    )
    listed = (each for each in found if each.agree >= needed)
    return sorted(listed, key=lambda each: (-each.agree, not each.flag, each.episode, each.task))


class _Habits:
    """Which answers a model gives whatever the patient, as a constant answer does."""

    def __init__(self) -> None:
        self._tasks, self._golds = Counter[tuple[str, str]](), Counter[_Way]()
        self._given, self._wrongly = Counter[tuple[str, _Way]](), Counter[tuple[str, _Way]]()

    def add(self, task: Task, answers: Mapping[str, TaskResult]) -> None:
        golds = [] if task.rubric else _ways(task, gold_of(task))
        self._golds.update(golds)
        self._tasks.update(way[:2] for way in golds)
        for model, result in answers.items():
            ways = [(model, way) for way in _ways(task, result.answer)]
            self._given.update(ways)
            self._wrongly.update(() if result.correct else ways)

    def has(self, model: str, ways: Sequence[_Way]) -> bool:
        """Of one wrong answer: whether it is given on most other tasks where it would be wrong.

        Where it would be right on all the others, it is a habit if it is given on all.
        """
        for way in ways:
            tasks = self._tasks[way[:2]]
            if others := tasks - self._golds[way] - 1:
                if 2 * (self._wrongly[model, way] - 1) > others:
                    return True
            elif self._given[model, way] == tasks > 1:
                return True
        return False


def _ways(task: Task, answer: Value | None) -> list[_Way]:
    """Letters count across groups too, since each question of an exam may be its own group."""
    letters = [("letter", where, str(answer)) for where in (task.group, "") if task.options]
    return [("text", task.group, answer_class(task, answer)), *letters]


def _steady(results: Sequence[TaskResult]) -> bool:
    """Whether a model gave one and the same whole answer in each of its runs and trials."""
    return bool(results) and all(
        each.status == "ok" and same_answer(each.task, each.answer, results[0].answer)
        for each in results
    )


def _patients(contest: Contest, names: list[str]) -> Iterator[tuple[Episode, dict[str, _Trials]]]:
    """Of runs that have the same patients."""
    first = contest.runs[names[0]]
    patients = set(first.table.patients)
    for episode in (each for each in first.results.store.episodes() if each.id in patients):
        played: dict[str, _Trials] = {}
        for name in names:
            run = contest.runs[name]
            results = run.results.of(episode).tasks.items()
            played[name] = [tasks for (arm, _), tasks in results if arm == run.arm(contest.arm)]
        yield episode, played


def _written(part: Answerable, value: Value | None) -> str:
    if isinstance(value, dict) and isinstance(part, Task):
        return "; ".join(f"{k}: {_written(part.fields[k], v)}" for k, v in value.items())
    labels = [value] if isinstance(value, str) else value or ()
    return ", ".join(f"{x} ({text})" if (text := part.options.get(x)) else x for x in labels)
