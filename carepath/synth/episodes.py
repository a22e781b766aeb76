"""Puts one patient, or one pair of twins, together as episodes of format 1."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from carepath.errors import InputError
from carepath.synth.cases import (
    Disease,
    Person,
    carcinoma_number,
    dealt,
    draw_disease,
    draw_person,
    stream,
)
from carepath.synth.gold import stage_patient, work_out
from carepath.synth.orders import add_orders, not_offered
from carepath.synth.recipe import Recipe
from carepath.synth.rubrics import facts_of, with_open_questions
from carepath.synth.rules import Rules, load_rules
from carepath.synth.tasks import N_CATEGORIES, T_CATEGORIES, Examiner, plan_menu
from carepath.synth.timeline import Record, ScanFiles, add_noise, write_record
from carepath.synth.wording import Writer

Episode = dict[str, Any]

# N0 is dealt twice as often as the others, since the treatment turns on T mostly when N is N0.
_N_DECK = ("N0", *N_CATEGORIES)


def ids_of(number: int, recipe: Recipe) -> tuple[str, list[str]]:
    """The name of patient or pair `number`, and the ids of its episodes."""
    name = f"s{recipe.seed}-{'t' if recipe.twins else 'p'}{number + 1:04}"
    return name, [f"{name}a", f"{name}b"] if recipe.twins else [name]


def make_episodes(number: int, recipe: Recipe) -> list[Episode]:
    """The episodes of patient or pair `number`. Their scans are written under `recipe.out`."""
    rules = load_rules(recipe.rules)
    person = draw_person(number, recipe)
    name, ids = ids_of(number, recipe)
    if recipe.twins:
        diseases = dict(zip(ids, _draw_twins(person, rules), strict=True))
    else:
        diseases = {name: _draw_single(number, person, recipe)}
    menu = _menu(person, diseases.values(), rules) if person.has_carcinoma else ()
    episodes = [
        _episode(id_, person, disease, menu=menu, recipe=recipe)
        for id_, disease in diseases.items()
    ]
    if recipe.twins:
        for episode in episodes:
            episode["cluster"] = name
            episode["meta"]["twin_tasks"] = ["t-stage", "stage-group", "plan"]
    return episodes


def _menu(person: Person, diseases: Iterable[Disease], rules: Rules) -> tuple[str, ...]:
    if menu := plan_menu(person, [stage_patient(person, d.course, rules) for d in diseases]):
        return menu
    raise InputError(
        f"{rules.folder}: a row of 'plan' leaves no fair set of options. "
        "It may dispute 'concurrent' or 'adjuvant', but no other plan and not both."
    )


def _draw_single(number: int, person: Person, recipe: Recipe) -> Disease:
    place = carcinoma_number(number, recipe)
    if place is None:
        return draw_disease(person.key, person, t="T1", n="N0")
    t = dealt(T_CATEGORIES, place, recipe.seed, "t")
    n = dealt(_N_DECK, place // len(T_CATEGORIES), recipe.seed, "n", t)
    return draw_disease(person.key, person, t=t, n=n)


def _draw_twins(person: Person, rules: Rules) -> tuple[Disease, Disease]:
    """Two diseases that differ in T and stage, with no plan that is right for both."""
    rng = stream(person.key, "twins")
    pairs = list(product(product(T_CATEGORIES, N_CATEGORIES), repeat=2))
    for categories in rng.sample(pairs, len(pairs)):
        first, second = (
            draw_disease(f"{person.key}/{twin}", person, t=t, n=n)
            for twin, (t, n) in enumerate(categories)
        )
        one, two = (stage_patient(person, twin.course, rules) for twin in (first, second))
        differ = one.t != two.t and one.stage != two.stage
        apart = set(one.plan.right).isdisjoint(two.plan.right)
        if differ and apart and plan_menu(person, [one, two]):
            return first, second
    raise InputError(f"{rules.folder}: under these rules no two stages differ in treatment.")


def _episode(
    id_: str, person: Person, disease: Disease, *, menu: tuple[str, ...], recipe: Recipe
) -> Episode:
    rules = load_rules(recipe.rules)
    course = disease.course
    files: ScanFiles = {}
    if recipe.scans:
        from carepath.synth.mri.study import write_study

        course, files = write_study(id_, person, disease, recipe)
    gold = work_out(person, disease, course, rules) if person.has_carcinoma else None
    record = Record(person, Writer(person.key, person.language, recipe.wording))
    write_record(record, disease, course, gold, files)
    add_noise(record, recipe.noise)

    examiner = Examiner(record, rules)
    tasks = examiner.before_staging(not_offered(person) if recipe.orders else ())
    tasks += examiner.carcinoma(gold, menu) if gold else examiner.other_disease()
    workup = tasks[0]
    if recipe.rubrics:
        tasks = with_open_questions(tasks, record, facts_of(record, disease, course, gold, rules))
    if recipe.orders:
        add_orders(record, workup)
    truth: dict[str, object] = {"diagnosis": person.diagnosis}
    if gold:
        staging = gold.staging
        truth |= {"t": staging.t, "n": staging.n, "m": staging.m, "stage": staging.stage}
        truth |= {"invades": sorted(course.baseline.invades), "response": gold.response}
    return {
        "format": 1,
        "id": id_,
        "source": "synthetic",
        "strata": {"site": person.site, "language": person.language},
        "meta": {"truth": truth} | ({"prices": "illustrative"} if recipe.orders else {}),
        "timeline": record.in_order(),
        "tasks": tasks,
    }
