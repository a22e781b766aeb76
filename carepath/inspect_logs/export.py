"""`carepath export format=inspect`: its keys, and a file for each arm."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from carepath._util.extras import require
from carepath._util.hashing import digest
from carepath._util.settings import Settings, UserPath
from carepath._util.wording import suggest
from carepath._util.written import Kind, OutFolder
from carepath.engine.reuse import open_source
from carepath.errors import InputError
from carepath.scoring.results import Results
from carepath.scoring.summary import summary_of

_KIND = Kind("log for Inspect", "out= folder")


class Written(NamedTuple):
    files: list[Path]
    complete: bool
    private: bool


class InspectExport(Settings):
    format: Literal["inspect"]
    out: UserPath
    """The folder that gets a log for each arm."""
    arm: str | None = None
    """The one arm to write, if not all."""
    pictures: bool = True
    """Whether the logs hold the pictures, for which one arm's must fit in memory."""

    def write(self, run: Path) -> Written:
        require("inspect", {"inspect_ai": "inspect-ai"})
        from inspect_ai.log import write_eval_log

        from carepath.inspect_logs.log import log_of

        with open_source(run) as store:
            results, folder = Results(store), OutFolder(self.out, _KIND, private=store.private)
            if self.arm is not None and self.arm not in results.arms:
                hint = suggest(self.arm, results.arms)
                raise InputError(f"The run has no arm {self.arm!r}. {hint}")
            # Runs may share a folder, so that the viewer lists them together, and also a name.
            mark = digest(results.manifest.started, results.manifest.model.identity)[:8]
            arms = [self.arm] if self.arm else results.arms
            names = {arm: f"{run.resolve().name}_{arm}_{mark}.eval" for arm in arms}
            for name in names.values():
                folder.check(name)
            summary = summary_of(results)
            for arm, name in names.items():
                log = log_of(results, summary, arm, pictures=self.pictures)
                with folder.open(name) as out, TemporaryDirectory(dir=self.out) as private:
                    write_eval_log(log, draft := Path(private, "draft.eval"))
                    with draft.open("rb") as written:
                        shutil.copyfileobj(written, out.buffer)
            files = [self.out / name for name in names.values()]
            return Written(files, summary.complete, store.private)
