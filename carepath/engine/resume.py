"""Starting a run in a folder, or going on with the one that is there."""

import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from carepath._util.dotted import leaves
from carepath._util.secrets import secrets_in
from carepath._util.wording import some
from carepath.engine.describe import describe
from carepath.engine.hashes import EpisodeHashes
from carepath.engine.overlap import overlap_of
from carepath.engine.plan import RunPlan
from carepath.engine.reuse import has_same_secrets
from carepath.models.base import Model, StoredReply
from carepath.store.manifest import CODE, SCORING, Difference, Manifest
from carepath.store.records import MODEL, meta_rows
from carepath.store.store import DifferentRun, Store

log = logging.getLogger("carepath")

_LIBRARIES = ("torch", "transformers", "vllm", "peft", "pydicom", "nibabel", "numpy", "PIL")


def as_begun(store: Store, plan: RunPlan) -> RunPlan:
    """A run that was marked with `matching=exact` stays so, unless another is asked for."""
    unasked = "matching" not in plan.config.model_fields_set
    if unasked and store.has_calls() and store.manifest().matching == "exact":
        return replace(plan, config=plan.config.model_copy(update={"matching": "exact"}))
    return plan


def enter(store: Store, plan: RunPlan) -> Manifest:
    """Record or confirm what this run is."""
    # An arm with a handle may show one patient's scans to another.
    if store.has_calls() or store.sources or any(arm.uses for arm in plan.arms):
        plan.hashes.all()
    new, stale = describe(plan), list[str]()
    new = new.but(private=new.private or any(each.private for each in (store, *store.sources)))
    if records := plan.config.trained_on:
        overlap = overlap_of(records, plan.cohort, plan.renderer).model_dump()
        new = new.but(cohort=new.cohort.but(trained_on=overlap))
    if store.has_calls():
        new, stale = _resumed(store, plan, new)
    elif store.started:
        old = store.manifest()
        if MODEL in old.services and not any(old.model.differences(new.model, MODEL)):
            new = new.but(services={MODEL: old.services[MODEL]})  # lost replies were still billed
        store.clear()
    # In one transaction, so that no result ever stands under other code than gave it.
    rows = chain(meta_rows(new.data()), plan.hashes.rows(store.episode_hashes()))
    store.write(rows, unplay=stale)
    return new


def confirm(store: Store, plan: RunPlan) -> None:
    """For a later pass: raise unless this plan is the stored run's. It writes nothing."""
    plan.hashes.all()
    if stale := _resumed(store, plan, describe(plan), replays=False)[1]:
        raise DifferentRun(
            f"A plug-in's code has changed since {store.folder} played {some(stale)}. Restore "
            "the code, or give the run's own command again first."
        )


def note_versions(store: Store) -> None:
    """Add the libraries that playing brought in."""
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES}
    versions = {name: str(version) for name, version in loaded.items() if version}
    store.amend(versions=versions | store.manifest().versions)


def _resumed(
    store: Store, plan: RunPlan, new: Manifest, *, replays: bool = True
) -> tuple[Manifest, list[str]]:
    """What the run now is, and the arms that an edited plug-in makes it play again."""
    old = store.manifest()
    differences = old.differences(new)
    _refuse(store, plan, differences)
    for name, model in plan.agents.items():
        routed = name in old.agents and _hides_a_header(model)
        if routed and not has_same_secrets(store, name, model):
            raise DifferentRun(
                f"{store.folder} holds a different run: a header of {name} had another value, "
                "and a header may choose the model."
            )
    plan.model.confirm(
        StoredReply(call.episode, call.task, call.arm, call.trial, call.reply.text)
        for call in store.all_calls()
        if call.agent == MODEL
    )
    agents = dict(old.agents)
    for name, agent in new.agents.items():
        if name in agents and not any(agents[name].differences(agent, name)):
            agent = agents[name].but(code=agent.code, prices=agent.prices)
        agents[name] = agent
    edits = [each for each in differences if each.name == CODE]
    stale = [name for name in old.arms if _is_edited(name, old, new, edits)]
    edited = some(dict.fromkeys(each.new.rsplit(maxsplit=1)[0] for each in edits))
    if labelled := [name for name in stale if store.has_labels(name)]:
        raise DifferentRun(
            f"The code of {edited} has changed, and reviewers have labelled what the earlier code "
            f"gave in {some(labelled)}. Restore the code to resume {store.folder}."
        )
    if stale and replays:
        log.warning(
            "The code of %s has changed, so %s will be played again, and judged again if a judge "
            "is given. Stored replies that still hold are not asked for twice.",
            *(edited, some(stale)),
        )
    # An earlier arm that this command leaves out stays in the results if it is finished.
    trials, arms = max(old.trials, new.trials), list(new.arms)
    others = (name for name in old.arms if name not in (*arms, *stale))
    arms += [name for name in others if store.settled(name) >= plan.cohort.facts.tasks * trials]
    if left := [name for name in old.scored_arms if name not in arms]:
        log.warning(
            "Left out of the results, as unfinished: %s. The replies are kept; name it in arms= "
            "to finish it.",
            some(left),
        )
    kept = {key: getattr(old, key) for key in ("started", "versions", "judges")}
    cohort = new.cohort.but(trained_on=new.cohort.trained_on or old.cohort.trained_on)
    merged = {"agents": agents, "arms": old.arms | new.arms, "cohort": cohort}
    return new.but(**kept, **merged, scored_arms=arms, trials=trials), stale


def _hides_a_header(model: Model) -> bool:
    """Every header is masked. One that is a key by its own name or looks may change."""
    settings = model.fixed_settings()
    keys = (secrets_in({"": {place[-1]: value}}) for place, value in leaves(settings))
    return bool(set(secrets_in(settings)).difference(*keys))


def _is_edited(arm: str, old: Manifest, new: Manifest, edits: Sequence[Difference]) -> bool:
    """Any arm may have called an edited model."""
    if any(not each.owner.startswith("arm.") for each in edits):
        return True
    return arm in new.arms and any(old.arms[arm].differences(new.arms[arm], arm))


def _refuse(store: Store, plan: RunPlan, differences: Sequence[Difference]) -> None:
    """Scoring may change where that is asked for, but not by a default. Edited code is replayed."""
    unasked = {"matching"} - plan.config.model_fields_set
    cohort = [each for each in differences if each.is_of_the_cohort]
    # A stopped run has not read all its scans, so its hash is another even for the same cohort.
    episodes = list(_cohort_changes(store.episode_hashes(), plan.hashes)) if cohort else []
    if any(each.name not in ("", "path") for each in cohort):  # then it may only have moved
        differences = [each for each in differences if each.key != "cohort.path"]
    fixed = [
        each
        for each in differences
        if (each.owner not in ("judge", SCORING) or each.key in unasked)
        and each.name not in (CODE, "")
        and (episodes or each not in cohort)
    ]
    if fixed or episodes:
        lines = (
            f"{each.key} was {each.old} and is now {each.new}"
            + " (the weights differ)" * (each.name == "revision" and each not in cohort)
            for each in fixed
        )
        said = "\n  ".join([f"{store.folder} holds a different run:", *lines, *episodes])
        edited = episodes and not any(each in cohort for each in fixed)
        raise DifferentRun(said, () if edited else fixed)


def _cohort_changes(old: Mapping[str, str], hashes: EpisodeHashes) -> Iterator[str]:
    new = hashes.all()
    kinds = {
        "changed": [name for name in new if name in old and hashes.has_changed(name, old[name])],
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
    }
    return (f"cohort: episodes {kind}: {some(names)}" for kind, names in kinds.items() if names)
