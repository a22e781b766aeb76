"""How fast lexical retrieval is, and how much of `needs` each context arm shows.

    python scripts/bench_retrieval.py speed
    python scripts/bench_retrieval.py recall [KEY=VALUE ...]
    python scripts/bench_retrieval.py corpus --pages 10000

`corpus` reads, indexes and searches made-up documents at a quarter, a half and all of that size.
The other two use synthetic patients. `speed` gives bm25s, from the `dev` extra, the same texts and
tokeniser, and fails unless the scores agree. `recall` plays `experiment=rag` with `model=random`,
since what a retriever shows depends on no model; more keys for the run may follow. Tune on
`--wording tune`, and keep the default wording for the verdict.
"""

import argparse
import gc
import json
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import carepath
from carepath._util.files import read_data
from carepath.arms.context import lexical
from carepath.arms.context.passages import passages_of
from carepath.arms.context.queries import query_of
from carepath.arms.corpus.index import Corpus
from carepath.config.compose import compose
from carepath.engine import hindsight
from carepath.engine.plan import prepare
from carepath.report.blocks import Figure, percent
from carepath.synth.cohort import write_cohort
from carepath.synth.recipe import Recipe

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"

Scorer = Callable[[str, list[str]], Any]


def cohort(folder: Path, *, bare: bool = False, **recipe: object) -> list[str]:
    """With `bare`, every entry is an unlabelled note, so that only text and time tell of it."""
    made = folder / "made"
    list(write_cohort(Recipe.build({"scans": False, "out": made} | recipe)))
    if bare:
        episodes = [episode for file in sorted(made.glob("*.yaml")) for episode in read_data(file)]
        for entry in (entry for episode in episodes for entry in episode["timeline"]):
            entry |= {"kind": "note", "label": None}
        made = folder / "bare.jsonl"
        made.write_text("\n".join(json.dumps(episode, default=str) for episode in episodes))
    return ["cohort=folder", f"cohort.path={made}", "model=random"]


def recall(args: argparse.Namespace, folder: Path) -> None:
    recipe = {"patients": args.patients, "seed": args.seed, "wording": args.wording}
    words = cohort(folder, bare=args.bare, noise=500, **recipe)
    words += ["experiment=rag", f"embedder={MINI_LM}", "context_tokens=2000", *args.settings]
    run = carepath.run(*words, f"out={folder / 'run'}")
    print("| Arm | Recall | 95% CI | English | Chinese | Precision | Budget binds | Tokens |")
    languages = _recall_by_language(folder, words)
    for name, arm in run.summary["arms"].items():
        found = arm["retrieval"]
        row = [
            f"`{name}`",
            percent(found["recall"]["value"]),
            Figure("share", 0, found["recall"]["low"], found["recall"]["high"]).interval,
        ]
        row += [percent(statistics.mean(languages[name, code])) for code in ("en", "zh")]
        row += [percent(found[key]["value"]) for key in ("precision", "budget_binds")]
        print("|", " | ".join(row), f"| {found['evidence_tokens'] or 0:,.0f} |")
    print(f"{found['recall']['n']:,} needs of {args.patients} synthetic patients.")


def _recall_by_language(folder: Path, words: list[str]) -> dict[tuple[str, str], list[bool]]:
    episodes = {episode.id: episode for episode in prepare(compose(words)).cohort}
    hits: dict[tuple[str, str], list[bool]] = {}
    with (folder / "run" / "answers.jsonl").open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            episode = episodes[row["episode"]]
            whole = set(row["evidence"]).difference(row.get("partial", ()))
            shown = [need in whole for need in episode.task(row["task"]).needs]
            hits.setdefault((row["arm"], episode.strata["language"]), []).extend(shown)
    return hits


def speed(args: argparse.Namespace, folder: Path) -> None:
    print("Mean CPU ms a task from texts to BM25 scores, with 1,000 notes or more a patient.")
    print("| Notes | Task | CarePath | bm25s | CarePath / bm25s |")
    for language in ("en", "zh"):
        recipe = {"patients": 10, "noise": 1000, "language": language, "wording": "tune"}
        plan = prepare(compose([*cohort(folder / language, **recipe), "arms=[bm25]"]))
        times: dict[str, list[list[float]]] = {}
        for episode in plan.cohort:
            end = max(entry.arrives for entry in episode.timeline)
            tasks = [task.model_copy(update={"cutoff": end}) for task in episode.tasks]
            turns = plan.turns(episode.model_copy(update={"tasks": tasks}))
            # No two notes are the same, so none is read for free.
            passages = passages_of(turns[-1].entries, 160)
            texts = [f"{passage.text} {episode.id} {n}" for n, passage in enumerate(passages)]
            queries = [query_of(turn.question) for turn in turns]
            for case, both in _timed(texts, queries):
                times.setdefault(case, []).append(both)
        for case, pairs in times.items():
            ours, theirs = map(statistics.mean, zip(*pairs, strict=True))
            print(f"| {language} | {case} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


def _timed(texts: list[str], queries: list[str]) -> Iterator[tuple[str, list[float]]]:
    """Both sides' times for each task. Every second task sees ten more passages than the last."""
    sizes = [len(texts) - 10 * (n // 2) for n in range(len(queries) + len(queries) % 2)][::-1]
    tasks = [(query, texts[:size]) for query, size in zip(queries, sizes, strict=False)]
    ours, theirs = (_play(score, tasks) for score in (lexical.bm25, Bm25s().score))
    for n, (mine, other) in enumerate(zip(ours, theirs, strict=True)):
        np.testing.assert_allclose(mine[1], other[1], rtol=1e-4, atol=1e-5)
        case = "Cold" if n == 0 else "Warm, same view" if n % 2 else "Warm, view has grown"
        yield case, [mine[0], other[0]]


def _play(score: Scorer, tasks: list[tuple[str, list[str]]]) -> list[tuple[float, Any]]:
    lexical._counted.cache_clear()
    lexical._stem.cache_clear()
    gc.collect()
    results = []
    for query, texts in tasks:
        began = time.process_time()
        scores = score(query, texts)
        results.append((1000 * (time.process_time() - began), scores))
    return results


class Bm25s:
    """Tokenises each text once and indexes each view once. Its own tokeniser splits no Chinese."""

    def __init__(self) -> None:
        import bm25s

        self._new_index = partial(bm25s.BM25, k1=lexical.K1, b=lexical.B, method="lucene")
        self._terms = cache(lexical.terms)
        self._view: list[str] = []

    def score(self, query: str, texts: list[str]) -> Any:
        if texts != self._view:
            self._view, self._index = texts, self._new_index()
            self._index.index(list(map(self._terms, texts)), show_progress=False)
        return self._index.get_scores(list(dict.fromkeys(lexical.terms(query))))


def corpus(args: argparse.Namespace, folder: Path) -> None:
    print(
        "Pages of 500 words, 20 to a document, half of them in force. CPU time, in new processes."
    )
    print("| Pages | Passages | Read, s | Index, s | Check, s | Search, ms | MB |")
    for pages in (args.pages // 4, args.pages // 2, args.pages):
        _write_corpus(folder / str(pages), pages)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(f"| {pages:,} |", pool.submit(_measure_corpus, folder / str(pages)).result())


def _write_corpus(folder: Path, pages: int) -> None:
    """Words follow Zipf's law, so the vocabulary grows with the corpus as a real one does."""
    folder.mkdir()
    draw, index = np.random.default_rng(0), ["file,published"]
    for number in range(max(pages // 20, 2)):
        sentences = draw.zipf(1.3, (20 * 25, 20)) % 10**6
        text = " ".join(" ".join(f"w{word:x}" for word in words) + "." for words in sentences)
        (folder / f"{number}.txt").write_text(text)
        index.append(f"{number}.txt,{2010 + 20 * (number % 2)}")
    (folder / "index.csv").write_text("\n".join(index))


def _measure_corpus(folder: Path) -> str:
    """The hindsight check has an index of its own."""
    before, times = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, [time.process_time()]
    held = Corpus.at(folder)
    times.append(time.process_time())
    held.bm25("w1", held.rows(date(2020, 1, 1)))
    times.append(time.process_time())
    hindsight._homes(held)
    times.append(time.process_time())
    for n in range(20):
        query = " ".join(f"w{n + 3**power:x}" for power in range(10))
        np.argsort(held.bm25(query, held.rows(date(2020, 1, 1))), kind="stable")
    read, index, check, search = np.diff([*times, time.process_time()])
    memory = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    spent = f"{read:.2f} | {index:.2f} | {check:.2f} | {50 * search:.1f}"
    return f"{len(held.passages):,} | {spent} | {memory:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["speed", "recall", "corpus"])
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--patients", type=int, default=40)
    parser.add_argument("--pages", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--wording", choices=["tune", "heldout"], default="heldout")
    parser.add_argument("--bare", action="store_true", help="strip every entry's kind and label")
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        {"speed": speed, "recall": recall, "corpus": corpus}[args.measure](args, Path(folder))


if __name__ == "__main__":
    main()
