"""Where a run without `out=` goes, so that the same command finds it again."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from carepath._util.dotted import Tree, flat
from carepath._util.hashing import digest
from carepath._util.secrets import masked
from carepath.cohort.source import CohortSource
from carepath.config.schema import Config
from carepath.engine.aux_models import agents_of, aux_models
from carepath.engine.describe import backend_of, model_name
from carepath.engine.reuse import has_same_secrets
from carepath.engine.saved import settings_of
from carepath.errors import InputError, StopRun
from carepath.models.base import Model
from carepath.store.folder import run_folder
from carepath.store.manifest import Manifest, aux_agent
from carepath.store.records import MODEL, SETTINGS
from carepath.store.store import FILE, Store

_TOP = ""
_ALWAYS = ("limit", "context_tokens", "embedder")


def default_folder(config: Config, source: CohortSource, model: Model) -> Path:
    """The earliest run in `runs/` that was given these keys, or else a new folder.

    What was left to a default is not compared here. If that has changed, as weights may, resuming
    is refused, which is better than paying for the whole run again unasked.
    """
    name = f"{config.choices['cohort']}-{Path(model_name(config, model)).name}"
    name, runs = re.sub(r"[^-.0-9A-Za-z_]+", "-", name)[:80], Path("runs").absolute()
    agents = agents_of(model, aux_models(config))
    given = settings_of(config, source, model)
    held = {"revision": model._held_weights} if model._held_weights else {}
    given[MODEL] |= held
    fixed = {agent: each.fixed_settings() for agent, each in agents.items()}
    # A replay file may move on resuming, but two files are two runs.
    fixed[MODEL] |= held | model.model_dump(mode="json", include={"path"})
    fixed["cohort"] = source.model_dump(mode="json", exclude={"flags"})  # `keep` changes no reply
    fixed[_TOP] = config.request_settings() | config.model_dump(include=set(_ALWAYS))
    backends = {agent: backend_of(each) for agent, each in agents.items()}
    sources = sorted(run_folder(path).resolve() for path in config.reuse)  # which are only read
    found = []
    for file in runs.glob(f"{name}-{'[0-9a-f]' * 8}*/{FILE}"):
        # It may never have started, or be unreadable.
        with suppress(InputError, StopRun), Store(file.parent) as store:
            run = store.manifest()
            if (
                file.parent.resolve() not in sources
                and backends == {agent: each.backend for agent, each in run.players.items()}
                and _is_same(run, store.meta(SETTINGS) or {}, given, fixed)
                and all(has_same_secrets(store, *each) for each in agents.items())
            ):
                found.append((run.started, file.parent))
    mark = digest(backends, fixed, given["arm"], *sources)
    return min(found)[1] if found else runs / f"{name}-{mark[:8]}"


def _is_same(run: Manifest, saved: Tree, given: Tree, fixed: Mapping[str, Tree]) -> bool:
    """Whether they agree in each fixed key that either command gave."""
    used = {name: agent.settings for name, agent in run.agents.items()}
    # `config` has the model's keys as given, and its agent the weights that they led to.
    used[MODEL] = run.config[MODEL] | {
        "revision": run.config[MODEL].get("revision") or run.model.settings.get("revision")
    }
    older = fixed[_TOP] | {"confidence": None}  # for the keys that came after the run
    used |= {"cohort": run.cohort.settings, _TOP: older | run.config | run.requests.settings}
    for owner, values in fixed.items():
        then = {k: v for k, v in _typed(saved, owner).items() if v is not None}
        keys = values if owner == _TOP else then | _typed(given, owner)
        was, now = used[owner] | then, masked(values)
        if any(was.get(key) != now[key] for key in keys if key in now):
            return False
    return flat(saved.get("arm", {})) == flat(given["arm"])


def _typed(settings: Tree, owner: str) -> Tree:
    aux = {aux_agent(name): keys for name, keys in settings.get("aux", {}).items()}
    return dict((settings | aux).get(owner, {}))
