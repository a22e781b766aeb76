"""Arms that word open questions from a template. Other tasks keep their usual wording."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from carepath._util.files import read_text
from carepath._util.resources import CONF
from carepath._util.settings import UserPath
from carepath.arms.base import Arm, RunContext, Stage
from carepath.arms.turn import Ask, Turn
from carepath.cohort.placeholders import PLACEHOLDER
from carepath.cutoff import Question
from carepath.errors import InputError


class TemplatePrompt(Arm):
    """Words each open question by a template."""

    template: UserPath
    """A text file that words each open question, in which `{{question}}` stands for it."""

    stage = Stage.PROMPT

    @cached_property
    def _wording(self) -> str:
        lines = read_text(self.template).strip().split("\n")
        return "\n".join(line.rstrip() for line in lines)

    def prepare(self, context: RunContext) -> None:
        if not context.facts.rubric_tasks:
            raise InputError(
                f"{context.name} words open questions, and no task of this cohort has a rubric. "
                "Choose another cohort, such as one from `carepath synth rubrics=true`."
            )
        names = {name.lower() for name in PLACEHOLDER.findall(self._wording)}
        if "question" not in names:
            raise InputError(f"{self.template} lacks {{{{question}}}}. Put it where it belongs.")
        if others := sorted(names - {"question"}):
            raise InputError(
                f"{self.template}: {{{{{others[0]}}}}} stands for nothing. "
                "Only {{question}} is filled in; remove the other."
            )

    def identity(self) -> dict[str, Any]:
        """The wording and not the path, so that a template may move but not change."""
        return {"template": self._wording}

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        history = (replace(past, question=self._worded(past.question)) for past in turn.history)
        return replace(turn, question=self._worded(turn.question), history=tuple(history))

    def _worded(self, question: Question) -> Question:
        if question.form.kind != "open":
            return question
        worded = PLACEHOLDER.sub(lambda _: question.prompt or question.text or "", self._wording)
        if question.prompt is None:
            return replace(question, text=worded)
        return replace(question, prompt=worded)


class OpenPrompt(TemplatePrompt):
    template: UserPath = CONF / "prompts" / "open.txt"


class ChecklistPrompt(TemplatePrompt):
    template: UserPath = CONF / "prompts" / "checklist.txt"
