"""Score a run again from its store, with no call to the model; judge=NAME grades its rubrics.

examples:
  carepath score runs/a extraction=official
  carepath score runs/a matching=careful
  carepath score runs/a judge=openai judge.name=NAME judge.base_url=http://127.0.0.1:8000/v1
  carepath score runs/a judge=replay judge.path=verdicts.jsonl

keys:
  extraction=careful|official       how answers are read from replies
  matching=exact|careful|judge      how a short text answer is held against its gold
  risk=SHARE                        the escalation rule, for a run made with confidence=
  judge, judge.*                    any model back end; the same command again resumes
  concurrency, budget, allow_hosts  as in `run`, for the judge's calls
  on_overflow=fail|wrong            for a reply that does not fit the judge's context
"""

import argparse

from carepath.cli import DONE, INCOMPLETE, add_settings

_KEPT = ("extraction", "matching", "on_overflow")
_KEYS = (*_KEPT, "risk", "judge", "concurrency", "budget", "allow_hosts", "config_dir")


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder")
    parser.add_argument("-v", "--verbose", action="store_true", help="print every table")
    add_settings(parser)


def main(args: argparse.Namespace) -> int:
    from carepath._util.wording import suggest
    from carepath.config.compose import compose, parse_words
    from carepath.errors import InputError
    from carepath.judging.grading import grade
    from carepath.judging.judge import judge_for_store
    from carepath.report.outputs import write_run
    from carepath.report.terminal import print_summary
    from carepath.store.folder import run_folder, writing
    from carepath.store.settings import update_settings

    given = parse_words(args.settings)
    for key in given:
        if key not in _KEYS and not key.startswith("judge."):
            raise InputError(f"{key} is not a setting of `score`. {suggest(key, _KEYS)}")
    config = compose(args.settings)
    with writing(run_folder(args.run)) as store:
        stored = store.manifest()
        config = config.model_copy(update={k: getattr(stored, k) for k in _KEPT if k not in given})
        if config.risk and not stored.requests.settings.get("confidence"):
            raise InputError(
                "risk= needs each answer's confidence, which this run lacks. Make one that has it: "
                f"carepath run from={args.run} confidence=logprobs risk={config.risk} out=NEW"
            )
        judge = judge_for_store(config, store)
        if changed := {key: getattr(config, key) for key in _KEPT if key in given}:
            store.amend(**changed)
            update_settings(store, changed)
        if "risk" in given:
            store.amend(config=stored.config | {"risk": config.risk})
            update_settings(store, {"risk": config.risk})
        if judge:
            grade(store, judge)
        summary = write_run(store)
    print_summary(summary, verbose=args.verbose)
    return DONE if summary.complete else INCOMPLETE
