"""A person in a model's place. Each reader is a run of their own."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from pydantic import Field, PrivateAttr

from carepath._util.console import show
from carepath.errors import InputError
from carepath.models.base import Model, Workload
from carepath.request import Reply, Request

if TYPE_CHECKING:
    from carepath._util.web.server import PrivateServer
    from carepath.models.human.server import AnswerServer


class Human(Model):
    """`name` is the reader's."""

    port: int = Field(default=0, ge=0, le=65535)
    """The port of the reader's page. With 0, a free one is chosen."""

    may_change = Model.may_change | {"port"}
    shares_replies = False
    accepts = frozenset({"image", "video"})

    _answers: AnswerServer = PrivateAttr()
    _server: PrivateServer = PrivateAttr()

    @property
    def default_concurrency(self) -> int:
        return 1

    def check(self, workload: Workload) -> None:
        if len(workload.arms) > 1 or workload.trials > 1:
            raise InputError(
                "model=human plays one arm and one trial at a time, since a reader remembers what "
                "the other showed. Give each arm to another reader, or run it later on its own."
            )
        if golden := [arm for arm, uses in workload.arms.items() if "gold" in uses]:
            raise InputError(
                f"arms: {golden[0]} uses the gold, which must not reach a reader. Choose another."
            )
        if workload.concurrency > 1:
            raise InputError("model=human shows one patient at a time. Remove concurrency=.")

    async def start(self, workload: Workload) -> None:
        from carepath._util.web.server import PrivateServer
        from carepath.models.human.server import AnswerServer

        tasks = (task for episode in workload.cohort for task in episode.tasks)
        judged = any(not part.options for task in tasks for part in task.fields.values() or [task])
        self._answers = AnswerServer(self.name, workload.cohort, judged=judged)
        self._server = PrivateServer(self._answers.routes())
        link = await self._server.start(self.port)
        show(f"Open this link to answer: {link}", "Ctrl-C pauses, and the same command resumes.")

    async def generate(self, request: Request) -> Reply:
        return await self._answers.ask(request)

    async def close(self) -> None:
        # The engine closes its model while whatever ended the run is on its way up.
        self._answers.close(sys.exception())
        await self._server.stop()
