"""Whether a run can give the confidence that it is asked for."""

from collections.abc import Sequence

from carepath.confidence.tokens import OTHER_WAYS
from carepath.config.schema import Config
from carepath.engine.variants import PlannedArm
from carepath.errors import InputError
from carepath.models.base import Model


def check_confidence(config: Config, model: Model, arms: Sequence[PlannedArm]) -> None:
    if config.risk and not config.confidence:
        raise InputError(
            "risk= needs each answer's confidence. Add confidence=logprobs, stated or votes."
        )
    if config.confidence == "logprobs":
        own = getattr(model, "lacks_logprobs", None)
        if reason := own() if own else f"model={config.choices['model']} gives none":
            raise InputError(f"confidence=logprobs needs log-probabilities: {reason}. {OTHER_WAYS}")
    if config.confidence == "votes" and (lone := [arm.name for arm in arms if arm.vote == 1]):
        raise InputError(
            f"confidence=votes needs several samples, and {lone[0]} has one. Add vote=5."
        )
    for key in ("constrain", "score_choices") if config.confidence == "stated" else ():
        if getattr(model, key, False):
            raise InputError(
                f"model.{key} allows only an answer line, so the model could state no confidence. "
                "Remove one of the two keys."
            )
