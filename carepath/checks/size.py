"""How large a run is: what it costs, what it can detect, and whether it fits the model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from carepath import stats
from carepath._util.tokens import estimate_tokens
from carepath._util.wording import count, some
from carepath.answers import fold
from carepath.arms.agent import Agent
from carepath.arms.context.base import ContextArm
from carepath.arms.layout import question_text
from carepath.checks.picture_tokens import PictureCounter
from carepath.engine.plan import RunPlan
from carepath.engine.preview import preview
from carepath.engine.variants import PlannedArm
from carepath.errors import InputError
from carepath.judging.judge import judge_of
from carepath.models.base import CONTEXT_HINT
from carepath.models.local.base import LocalModel
from carepath.request import Usage
from carepath.scoring.contrasts import ALPHA

TOKENS_PER_PICTURE = 400  # of 512 px; services charge from about 250 to 1,100
USUAL_REPLY_TOKENS = 200
_CHURN, _POWER = 0.1, 0.8
_SMALL_WINDOW = 8192  # below this, no model is worth a remark


def check_size(plan: RunPlan) -> Iterator[str]:
    facts, sizes = plan.cohort.facts, [plan.sizes_in(arm) for arm in plan.arms]
    synthetic = f" ({facts.synthetic:,} synthetic)" if facts.synthetic else ""
    yield (
        f"{count(facts.episodes, 'patient')}{synthetic}, {count(facts.tasks, 'task')}, "
        f"{count(facts.notes, 'note')}, {count(facts.scans, 'scan')}."
    )
    if without := sum(not episode.has_strict for episode in plan.cohort):
        patients = count(without, "patient")
        yield f"No strict result for {patients}: it needs diagnosis and treatment golds."
    found = plan.cohort.findings
    yield from (note for note in found.notes if not any(note in said for said in found.warnings))
    yield from (f"warning: {warning}" for warning in found.warnings[20:])
    requests = count_requests(plan)
    names = ", ".join(arm.name for arm in plan.arms)
    yield f"{count(requests, 'request')} in {names}, fewer where arms share one."
    fullest = max((of.most_pictures for of in sizes), key=lambda size: size.pictures)
    longest = max((of.most_text for of in sizes), key=lambda size: size.text_tokens)
    if fullest.pictures:
        yield f"Most pictures in a request: {fullest.pictures} ({fullest.episode}/{fullest.task})."
    place = f"{longest.episode}/{longest.task}"
    yield f"Most text in a request: about {longest.text_tokens:,} tokens ({place})."
    each = tokens_per_picture(plan)
    usage = estimate_usage(plan, per_picture=each)
    cost = f", costing {plan.model.prices.cost(usage):,.2f}" if plan.model.prices else ""
    yield (
        f"Roughly {usage.input:,} tokens in and {usage.output:,} out{cost}, taking {each} a "
        f"picture and {usage.output // requests} a reply, before caching and context arms."
    )
    if plan.config.probes:
        yield "Probes add 2 to 4 short requests for each patient with a scan, in each arm."
    if plan.aux:
        yield f"The calls of {some(f'aux.{name}' for name in plan.aux)} come on top of these."


def tokens_per_picture(plan: RunPlan) -> int:
    side = max(plan.sizes_in(arm).longest_side for arm in plan.arms)
    return round(TOKENS_PER_PICTURE * max(side / 512, 0.5) ** 2)


def count_requests(plan: RunPlan) -> int:
    return plan.cohort.facts.tasks * plan.config.trials * sum(arm.vote for arm in plan.arms)


def estimate_usage(plan: RunPlan, *, per_picture: float, text_ratio: float = 1) -> Usage:
    """`text_ratio` is the model's tokens for each that `estimate_tokens` counts."""
    sent, written = 0.0, 0
    for arm in plan.arms:
        sizes, times = plan.sizes_in(arm), plan.config.trials * arm.vote
        pictures = sizes.pictures * arm.shows_pictures
        sent += (sizes.text_tokens * text_ratio + pictures * per_picture) * times
        reply = min(USUAL_REPLY_TOKENS, _reply_tokens(plan, arm) or USUAL_REPLY_TOKENS)
        written += reply * plan.cohort.facts.tasks * times
    return Usage(round(sent), written)


def _reply_tokens(plan: RunPlan, arm: PlannedArm) -> int:
    return arm.model_settings.get("max_tokens", getattr(plan.model, "max_tokens", None)) or 0


def longest_text(plan: RunPlan) -> int:
    """The estimated tokens of text in the longest request of any arm."""
    room, questions = plan.workload.most_text.text_tokens, _question_tokens(plan)
    return max(_text_tokens(plan, arm, room, questions) for arm in plan.arms)


def check_power(plan: RunPlan) -> Iterator[str]:
    """Holm's first step divides the level among the contrasts, so that is the level to meet."""
    strict: set[str] = set()
    everyone: set[str] = set()
    for episode in plan.cohort:
        everyone.add(episode.cluster)
        if episode.has_strict:
            strict.add(episode.cluster)
    size, contrasts = len(strict or everyone), max(len(plan.arms) - 1, 1)
    found = stats.detectable_difference(size, churn=_CHURN, power=_POWER, alpha=ALPHA / contrasts)
    units = count(size, "patient" if len(everyone) == len(plan.cohort) else "independent cluster")
    metric = "strict success" if strict else "the share of patients wholly right"
    terms = (
        f"{_POWER:.0%} power at p = {ALPHA} over {count(contrasts, 'contrast')}, "
        f"if {_CHURN:.0%} of patients change anyway"
    )
    if found is None:
        yield f"With {units}, no difference in {metric} is reliably detectable ({terms})."
    else:
        yield (
            f"With {units}, the smallest detectable difference in {metric} is about "
            f"{100 * found:.0f} points ({terms})."
        )


def check_rubrics(plan: RunPlan) -> Iterator[str]:
    judge = judge_of(plan.config, plan.cohort, plan.agents)
    if not (tasks := plan.cohort.facts.rubric_tasks):
        return
    criteria, repeats = 0, []
    for episode in plan.cohort:
        for task in episode.tasks:
            criteria += len(task.rubric)
            if len({fold(criterion.text) for criterion in task.rubric}) < len(task.rubric):
                repeats.append(f"{episode.id}/{task.id}")
    calls = criteria * len(plan.arms) * plan.config.trials
    yield f"{count(tasks, 'open question')}: {count(calls, 'call')} to a judge, one a criterion."
    if repeats:
        yield f"warning: a criterion is there twice, and so counts twice, in {some(repeats)}."
    if judge is None:
        yield "Without judge=NAME the run stays incomplete until `carepath score RUN judge=NAME`."


def check_window(plan: RunPlan) -> Iterator[str]:
    """The counts are estimates, so only `check` refuses: `run` lets the back end decide."""
    window, longest = plan.model.window(), plan.sizes.most_text
    if window is None:
        if longest.text_tokens > _SMALL_WINDOW:
            yield "The model's context length is unknown. Add model.context_window=N to check it."
        return
    rooms = {arm.name: window - _reply_tokens(plan, arm) for arm in plan.arms}
    room, questions = min(rooms.values()), _question_tokens(plan)
    sizes = {arm.name: _text_tokens(plan, arm, rooms[arm.name], questions) for arm in plan.arms}
    if over := {name: size for name, size in sizes.items() if size > rooms[name]}:
        reply = window - min(rooms[name] for name in over)
        names = ", ".join(f"{name} (about {size:,})" for name, size in over.items())
        yield _outgrown(
            plan,
            f"The model's context of {window:,} tokens, less {reply:,} for its reply, is outgrown "
            f"by the text of {names}. The longest record is {longest.episode}/"
            f"{longest.task}. {CONTEXT_HINT}",
        )
        return
    text, pictures = max(sizes.values()), plan.workload.planned_pictures.pictures
    yield f"The text fits the model's context: about {text:,} of {window:,} tokens at most."
    if counted := list(_check_pictures(plan, rooms)):
        yield from counted
    elif pictures * TOKENS_PER_PICTURE > room - text:
        yield (
            f"That leaves {(room - text) // pictures:,} tokens for each of up to {pictures} "
            "pictures. If the model takes more, lower slices= or set max_pictures=."
        )
    for name, combined in zip(sizes, plan.arms, strict=True):
        for agent in (arm for arm in combined.arms.values() if isinstance(arm, Agent)):
            if sizes[name] + min(agent.steps * agent.budget, longest.text_tokens) > room:
                yield (
                    f"warning: {name} can outgrow the context if it reads much. "
                    "Lower context_tokens or arm.agent.steps."
                )


def _outgrown(plan: RunPlan, problem: str) -> str:
    if plan.config.on_overflow == "fail":
        raise InputError(f"{problem} Or count such tasks as wrong, with on_overflow=wrong.")
    return f"warning: {problem} Such tasks will count as wrong."


def _check_pictures(plan: RunPlan, rooms: Mapping[str, int]) -> Iterator[str]:
    if not isinstance(plan.model, LocalModel):
        return
    counter, most = PictureCounter(plan.model), 0
    for arm in plan.arms:
        if not (largest := counter.largest_request(plan, arm, rooms[arm.name])):
            continue
        size, tokens = largest
        if tokens > rooms[arm.name]:
            yield _outgrown(
                plan,
                f"With its pictures, of up to {counter.most:,} tokens each, {size.episode}/"
                f"{size.task} takes about {tokens:,} tokens in {arm.name}, and the model's context "
                f"leaves {rooms[arm.name]:,}. Make each picture cheaper with image_size= or "
                "model.processor_kwargs, or send fewer with slices= or max_pictures=.",
            )
            return
        most = max(most, tokens)
    if most:
        yield (
            f"Its processor spends up to {counter.most:,} tokens on a picture, which makes about "
            f"{most:,} in the largest request."
        )


def _text_tokens(plan: RunPlan, combined: PlannedArm, room: int, questions: int) -> int:
    """In the arm's longest request, without the model's own earlier replies."""
    longest = plan.sizes_in(combined).most_text
    if budgets := [arm.budget for arm in combined.arms.values() if isinstance(arm, ContextArm)]:
        return min(longest.text_tokens, questions + min(budgets) + plan.added_text(combined))
    if longest.text_tokens <= room:
        return longest.text_tokens
    episode = plan.cohort[longest.episode]
    if combined.skip_reason(plan.turns(episode), episode):
        return questions
    # The arm may leave text out, so its real request decides.
    alone = replace(plan, arms=(combined,))
    request = preview(alone, longest.episode, longest.task, all_ordered=True)
    return sum(estimate_tokens(message.text) for message in request.messages)


def _question_tokens(plan: RunPlan) -> int:
    """The most that any request spends on its own question and earlier ones."""
    most = 0
    for episode in plan.cohort:
        asked = 0
        for turn in plan.turns(episode.model_copy(update={"timeline": ()})):
            tokens = estimate_tokens(question_text(turn.question))
            asked += 0 if turn.question.standalone else tokens
            most = max(most, tokens, asked)
    return most
