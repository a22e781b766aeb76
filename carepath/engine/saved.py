"""Saving a run's settings, and starting another run from them."""

import logging
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from carepath._util.dotted import Tree, nest
from carepath._util.secrets import MASK, masked
from carepath._util.settings import free_form, unquote
from carepath.cohort.source import CohortSource
from carepath.config.compose import compose, parse_words
from carepath.config.inherit import OWN_KEYS, TARGET, inherit, word
from carepath.config.schema import ArmKeys, Config
from carepath.engine.aux_models import aux_models
from carepath.engine.plan import RunPlan
from carepath.engine.reuse import open_source
from carepath.engine.variants import arm_keys
from carepath.errors import InputError
from carepath.models.base import Model
from carepath.store.folder import run_folder
from carepath.store.manifest import UNSET, Difference, Manifest
from carepath.store.records import FLAGS, FLAGS_BASIS, SETTINGS, meta_rows
from carepath.store.settings import given_keys, save_settings, saved_settings, settings_in
from carepath.store.store import CONFIG, FILE, Store, no_run_in

log = logging.getLogger("carepath")

_COMPONENTS = {"cohort", "model", "judge", "aux", "arm"}


def configure(words: Sequence[str], model: Model | None = None) -> Config:
    """As `compose`, with `from=` and with a model that the caller holds."""
    given = parse_words(words)
    if model is not None and given.keys() & {"model", f"model.{TARGET}"}:
        raise InputError('The model is given twice. Remove "model=NAME", or the instance.')
    rest = [f"{key}={value}" for key, value in given.items() if key != "from"]
    config = _from(given, rest, bool(model)) if "from" in given else compose(rest)
    if model is None:
        return config
    keys = nest({key: value for key, value in given.items() if key.startswith("model.")})
    named = {"name": model.name} if model.name else {}
    choices = config.choices | {"model": type(model).__name__.lower()}
    own = {TARGET: model, **named, **keys.get("model", {})}
    return config.model_copy(update={"model": own, "choices": choices})


def _from(given: Mapping[str, str], words: Sequence[str], has_model: bool) -> Config:
    path = Path(unquote(given["from"])).expanduser().absolute()
    folder, out = run_folder(path), Path(unquote(given.get("out", ""))).expanduser()
    if not path.exists() and "out" in given and _began_from(out, folder):
        path = out
    saved = _read(path)
    if has_model:
        saved["model"] = {}
    elif saved["model"][TARGET].endswith(".InMemory") and "model" not in given:
        raise InputError(f"The model of {folder} was in memory. Give it again, or add model=NAME.")
    config, left = inherit(saved, words, folder)
    if left:
        log.warning("Not inherited from %s. If needed and trusted, add: %s", folder, " ".join(left))
    if "cohort.path" not in given and (cohort := config.cohort.get("path")):
        log.info("The cohort, as %s names it: %s", folder, cohort)
    # An empty list turns reuse off.
    if (config.reuse or "reuse" not in given) and not (path.is_file() and path == folder):
        held = (folder / FILE).is_file() or not folder.exists()
        return config.model_copy(update={"reuse": [*[folder] * held, *config.reuse]})
    return config


def _began_from(out: Path, source: Path) -> bool:
    """A run stands alone, so its command resumes it once the source is deleted."""
    if not (out / FILE).is_file():
        return False
    with open_source(out) as store:
        return store.started and str(source) in store.manifest().config["reuse"]


def _read(path: Path) -> Tree:
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        return settings_in(path)
    if not ((folder := run_folder(path)) / FILE).is_file():
        if (folder / CONFIG).is_file():
            return settings_in(folder / CONFIG)
        raise no_run_in(folder)
    with open_source(folder) as store:
        return saved_settings(store)


def settings_of(config: Config, source: CohortSource, model: Model) -> Tree:
    """What a run saves of its command: every top-level key, and the others that were given."""
    tree = config.model_dump(mode="json", exclude=_COMPONENTS | OWN_KEYS)
    tree["executor"] = config.executor.model_dump(exclude_defaults=True)
    return {
        "choices": {k: v for k, v in config.choices.items() if k not in ("judge", "experiment")},
        "cohort": given_keys(config.cohort, source),
        "model": given_keys(config.model, model),
        "aux": {k: given_keys(config.aux[k], each) for k, each in aux_models(config).items()},
        "arm": arm_keys(config),
    } | tree


def save(store: Store, plan: RunPlan, manifest: Manifest) -> None:
    """What the run has and this command leaves out stays: earlier arms, trials and the judge."""
    basis = plan.review.basis()
    held = [each for each in (store, *store.sources) if each.meta(FLAGS_BASIS) == basis]
    flags = held[0].meta(FLAGS) if held else plan.review.by_task()
    store.write(meta_rows({FLAGS: flags, FLAGS_BASIS: basis}))
    new = settings_of(plan.config, plan.source, plan.model)
    new |= {"arms": manifest.scored_arms, "trials": manifest.trials}
    if store.has_calls() and (old := store.meta(SETTINGS)):
        new |= {key: old.get(key, {}) | new.get(key, {}) for key in ("choices", "arm", "aux")}
        new |= {"judge": old["judge"]} if "judge" in old else {}
    save_settings(store, {key: value for key, value in new.items() if value != {}})


def way_on(
    store: Store, plan: RunPlan, words: Sequence[str] | None, differences: Sequence[Difference]
) -> str:
    """For a run that may not resume: the keys under which it would, and a command for a new one."""
    back = [_restoring(each, store.manifest(), plan) for each in differences]
    said = ""
    if back and all(back):
        said = f"To resume it as it was, add:\n  {' '.join(dict.fromkeys(filter(None, back)))}\n"
    said += "To keep the replies that still hold, start a new run from it"
    folder = store.folder.parent if words is None and plan.config.out else store.folder
    folder = folder.relative_to(Path.cwd()) if Path.cwd() in folder.parents else folder
    names = (folder.with_name(f"{folder.name}-{number}") for number in count(2))
    out = word("out", str(next(name for name in names if not name.exists())))
    others = (path for path in plan.config.reuse if path.resolve() != folder.resolve())
    reuse = word("reuse", [str(path) for path in (folder, *others)])
    if words is None or isinstance(plan.config.model[TARGET], Model):
        return f"{said}, by adding:\n  {reuse} {out}"
    given = parse_words(words).items()
    shown = [_shown(key, value) for key, value in given if key not in ("out", "reuse")]
    return f"{said}:\n  carepath run {' '.join([*shown, reuse, out])}"


def _restoring(found: Difference, old: Manifest, plan: RunPlan) -> str | None:
    """The word that undoes a difference. None where no key can, as for other weights."""
    key, _, inner = found.name.partition(".")
    group, _, name = found.owner.partition(".")
    now = plan.config.model_dump(mode="json", exclude=_COMPONENTS)
    if group == "arm":
        if (found.name, found.old) == ("model.temperature", UNSET):  # it is the one for voting
            unset = old.model.settings.get("temperature") is None
            return word(found.name, None) if unset else None
        if key in ("context_tokens", "embedder") and old.config[key] != now[key]:
            return word(key, old.config[key])
        parts = (part for arm in plan.arms for part in arm.arms.values())
        keys = {*ArmKeys.model_fields, "model", *(k for p in parts for k in type(p).model_fields)}
        typed = key in keys - {"template", "embedder", "reranker", "corpus"} and found.old != UNSET
        return word(found.key, found.old) if typed else None
    # As they were given, since an agent's settings hold a hash in the place of some.
    then, fields = {
        "model": (old.config["model"], plan.model.recorded_settings()),
        "cohort": (old.cohort.settings, plan.source.model_dump(mode="json")),
    }.get(group, (old.config | old.requests.settings | {"matching": old.matching}, now))
    if group == "aux":
        then, fields = old.aux[name].settings, plan.aux[name].recorded_settings()
    if key not in fields or then.get(key) == fields[key] or MASK in str(then.get(key)):
        return None
    if key == "prompt":
        return word(found.key, found.old)
    return word(found.key.removesuffix(f".{inner}"), then.get(key))


def _shown(key: str, value: str) -> str:
    hidden = MASK in str(masked({"words": nest({key: free_form(value)})})) and "." in key
    return word(key, "SECRET" if hidden else value)
