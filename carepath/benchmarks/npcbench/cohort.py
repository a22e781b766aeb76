"""`cohort=npcbench`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from pydantic import PrivateAttr, field_validator

from carepath._util.settings import UserPath
from carepath._util.wording import count, some, suggest
from carepath.benchmarks.npcbench.care_path import read_care_path
from carepath.benchmarks.npcbench.consultation import Prompts, read_consultation
from carepath.benchmarks.npcbench.hub import REPOSITORY, fetch
from carepath.benchmarks.npcbench.perception import read_perception
from carepath.benchmarks.npcbench.protocol import FAMILIES, Protocol, family_of
from carepath.benchmarks.npcbench.questions import read_questions, read_review
from carepath.benchmarks.npcbench.release import Episodes, Folder, Release
from carepath.cohort.source import CohortSource, Draft, Findings, Target
from carepath.errors import InputError

ALL = "all"
TIERS = {
    **dict.fromkeys(("L1", "L2"), "primary_percent"),
    **dict.fromkeys(("L3-Path", "L3-Seq", "L3-Struct"), "micro_percent"),
    "L4": "primary_percent",
    "L5": "turn_micro_accuracy",
    "L6": "strict_episode_percent",
    "N400": "accuracy",
    "O1": "overall_score",
    "T400": "accuracy",
}
"""Each tier, and the key of its headline score under `benchmark`."""
_ID_KEYS = {"L6": "sample_id", "O1": "item_id"}
_WITHOUT_INPUTS = (
    "Some of NPCBench's pictures or prompts are absent from this copy, so it can only score "
    "recorded replies (model=replay)."
)


class NpcBench(CohortSource):
    """One tier, from a copy of the data set at `path`, or from the hub at `revision`."""

    tier: str = "L6"
    """One tier, or `all` for a run of each and one table."""
    revision: str | None = None
    """The revision to fetch from the hub, by default `main`. The run records its commit."""
    family: str | None = None
    """Whose published settings apply, or `none`. By default the model's name decides."""
    question_template: UserPath | None = None
    """A file with O1's question prompt, which holds `{case_input}` and `{question}`."""
    judge_template: UserPath | None = None
    """A file with O1's judge prompt, which holds `<<case>>`, `<<question>>`,
    `<<assistant_response>>` and `<<rubric_item>>`."""
    official_prompts: bool | None = None
    """Whether O1's prompts come from the benchmark's package. By default, if it is installed."""

    _target: Target = PrivateAttr(default=Target())

    @field_validator("tier")
    @classmethod
    def _known(cls, typed: str) -> str:
        def plain(name: str) -> str:
            return name.strip().lower().replace("_", "-").removeprefix("l3-")

        names = [*TIERS, ALL]
        for name in names:
            if plain(name) == plain(typed):
                return name
        raise ValueError(f"there is no tier {typed!r}. {suggest(typed, names)}")

    @field_validator("family")
    @classmethod
    def _known_family(cls, typed: str | None) -> str | None:
        name, names = typed and typed.strip().lower().replace("_", "-"), [*FAMILIES, "none"]
        if name and name not in names:
            raise ValueError(f"there is no family {typed!r}. Choose {some(names, 20)}.")
        return name

    def parts(self) -> Mapping[str, Sequence[str]]:
        return {name: [f"cohort.tier={name}"] for name in TIERS if self.tier == ALL}

    def for_target(self, target: Target) -> Self:
        fitted = self.model_copy()
        fitted._target = target
        if self.tier == "O1" and self.official_prompts is None:
            fitted.official_prompts = Prompts.find(None, None, None).package
        return fitted

    def generation(self) -> Mapping[str, Any]:
        return {} if self.tier == ALL else self._protocol.defaults(hosted=self._target.hosted)

    def read(self, findings: Findings) -> Iterator[Draft]:
        if self.tier == ALL:
            raise InputError(f"cohort.tier=all is several cohorts. Choose {some(TIERS, 20)}.")
        release = Release(self._files(findings), self.image_root)
        findings.details |= {
            "benchmark": "npcbench",
            "tier": self.tier,
            "family": self._family,
            "primary": TIERS[self.tier],
            "id_key": _ID_KEYS.get(self.tier, "id"),
        }
        findings.part = self.tier
        findings.picture_label = label = self._protocol.picture_label
        for origin, episode in self._episodes(release, findings):
            if label:  # so that no run mixes labelled pictures with bare ones
                episode["meta"] = episode.get("meta", {}) | {"picture_label": label}
            if lacking := release.lacking:
                findings.replay_only = (
                    f"NPCBench {self.tier} lacks {count(len(lacking), 'input file')}: "
                    f"{some(lacking, 3)}. Put the archives of {REPOSITORY} in {release.origin}."
                )
                findings.warnings.append(_WITHOUT_INPUTS)
                if _WITHOUT_INPUTS not in findings.notes:
                    findings.notes.append(_WITHOUT_INPUTS)
            yield Draft({"source": "public", **episode}, origin, roots=release.roots)

    @property
    def _family(self) -> str | None:
        return None if self.family == "none" else self.family or family_of(self._target.name)

    @property
    def _protocol(self) -> Protocol:
        return Protocol(self.tier, FAMILIES.get(self._family or ""))

    def _episodes(self, release: Release, findings: Findings) -> Episodes:
        """Each reader adds its notes before its first episode, since the loader may stop early."""
        match self.tier:
            case "L1" | "L2" | "L4":
                return read_questions(self.tier, release, findings)
            case "L5":
                return read_review(release)
            case "L6":
                return read_care_path(release, findings)
            case "O1":
                files = self.question_template, self.judge_template
                prompts = Prompts.find(*files, self.official_prompts)
                return read_consultation(release, findings, prompts)
        protocol, subset = self._protocol, self.tier.removeprefix("L3-")
        most = protocol.most_pictures(self._target.max_pictures)
        return read_perception(subset, release, findings, protocol.requests, most)

    def _files(self, findings: Findings) -> Folder:
        if self.path is not None:
            if self.revision is not None:
                raise InputError("cohort.revision is for the hub. Drop it, or drop cohort.path.")
            return Folder(self.path)
        folder = fetch(self.tier, self.revision)
        findings.details["revision"] = folder.name
        findings.notes.append(f"Data: {REPOSITORY} (CC BY 4.0) at revision {folder.name}.")
        return Folder(folder)
