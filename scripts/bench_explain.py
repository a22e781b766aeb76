"""How often `carepath explain` names a planted cause, and in how many calls.

    python scripts/bench_explain.py [PATIENTS_FOR_EACH_CASE]

Each synthetic patient has a record of 25 to 200 entries. A scripted model reads only the request.
A case counts only if the cause and its whole list are right, within the default of 32 calls.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from PIL import Image

import carepath
from carepath.explain.job import explain

FACT, DECOY, EARLIER = "The marker is raised.", "An outside note disputes it.", "Answer: C"
CASES = {
    # name: (cause, facts, decoys, whether the task lists its needs)
    "carried": ("carried", 1, 0, False),
    "not shown": ("not_shown", 1, 0, False),
    "perception": ("perception", 0, 0, False),
    "one distractor": ("distraction", 1, 1, False),
    "one distractor, needs given": ("distraction", 1, 1, True),
    "one distractor, same as the blind guess": ("distraction", 1, 1, False),
    "two distractors": ("distraction", 1, 2, False),
    "two distractors, needs given": ("distraction", 1, 2, True),
    "two distractors, same as the blind guess": ("distraction", 1, 2, False),
    "a fact stated once": (None, 1, 0, False),
    "a fact stated twice": (None, 2, 0, False),
    "no cause": ("unexplained", 0, 0, False),
    "noisy, right half the time": ("unstable", 1, 0, False),
    "noisy, right one time in five": ("unstable", 1, 0, False),
}


class Scripted(carepath.Model):
    """The gold is A, which it gives once it has read the fact and nothing has misled it."""

    case: str

    async def generate(self, request):
        if request.task != "rx":
            wrong = self.case == "carried" and request.task in ("dx1", "dx3")
            return carepath.Reply(EARLIER if wrong else "Answer: A")
        text = "\n".join(message.text for message in request.messages)
        said = [message.text for message in request.messages if message.role == "assistant"]
        if self.case.startswith("noisy"):
            chance = 0.5 if "half" in self.case else 0.2
            answer = "A" if random.Random(f"{request.seed} {text}").random() < chance else "B"
        elif DECOY in text or said[1] == EARLIER:
            answer = "B" if "blind guess" in self.case else "C"
        else:
            answer = "A" if FACT in text else "B"
        return carepath.Reply(f"Answer: {answer}")


def patient(name, case, rng):
    """The episode, and the row that `explain` should give for its last task."""
    cause, facts, decoys, has_needs = CASES[case]
    size = rng.randint(25, 200)
    texts = [f"Routine visit {number}." for number in range(size)]
    places = rng.sample(range(size - 15 if case == "not shown" else size), facts + decoys)
    for number, place in enumerate(places):
        texts[place] = FACT if number < facts else DECOY
    timeline = [{"id": f"e{i}", "at": i, "kind": "note", "text": x} for i, x in enumerate(texts)]
    if case == "perception":
        timeline[rng.randrange(size)] |= {"kind": "imaging", "path": "scan.png", "report": FACT}
    stating, misleading = ([f"e{i}" for i in sorted(of)] for of in (places[:facts], places[facts:]))
    asked = {"question": "Which?", "options": ["first", "second", "third"], "answer": "A"}
    tasks = [{"id": f"dx{i}", "phase": "diagnosis", "cutoff": 5 * i} | asked for i in range(4)]
    tasks.append({"id": "rx", "phase": "treatment", "cutoff": size} | asked)
    tasks[-1]["needs"] = stating * has_needs
    expected = {
        "cause": cause,
        "carried_from": ["dx1"] * (cause == "carried"),
        "misled_by": misleading,
        "relied_on": stating * (cause is None),
    }
    return {"id": name, "source": "synthetic", "timeline": timeline, "tasks": tasks}, expected


def measure(case, patients, folder):
    """Each examined patient's row, with the one expected. A noisy model is right for some."""
    rng = random.Random(case)
    made = {f"p{number}": patient(f"p{number}", case, rng) for number in range(patients)}
    (cohort := folder / "cohort").mkdir(parents=True)
    if case == "perception":
        Image.new("RGB", (32, 32), "grey").save(cohort / "scan.png")
    (cohort / "all.jsonl").write_text("".join(json.dumps(e) + "\n" for e, _ in made.values()))
    arm = ["arms=[latest]", "context_tokens=64"] if case == "not shown" else ["arms=[full]"]
    words = ["cohort=folder", f"cohort.path={cohort}", *arm, f"out={folder / 'run'}"]
    run = carepath.run(*words, model=Scripted(case=case))
    explain(run.path, "task=rx", f"all={CASES[case][0] is None}", model=Scripted(case=case))
    rows = map(json.loads, (run.path / "causes.jsonl").read_text().splitlines())
    return [(row, made[row["episode"]][1]) for row in rows]


def is_right(row, expected):
    return expected.items() <= row.items()


def is_false(row, expected):
    """A claim that is untrue, where a search that gives up makes none."""
    claims = (key for key in expected if row[key] and row[key] != "unexplained")
    return any(row[key] != expected[key] for key in claims)


def main():
    patients, every = int(sys.argv[1]) if sys.argv[1:] else 50, []
    print("| Planted | Named rightly | False claims | Mean calls | Most |\n|-|-|-|-|-|")
    with tempfile.TemporaryDirectory() as scratch:
        for number, case in enumerate([*CASES, "all"]):
            pairs = every if case == "all" else measure(case, patients, Path(scratch, str(number)))
            every = every + pairs
            right, false = (sum(test(*pair) for pair in pairs) for test in (is_right, is_false))
            calls = [row["calls"] for row, _ in pairs]
            mean = sum(calls) / len(calls)
            print(f"| {case} | {right}/{len(pairs)} | {false} | {mean:.1f} | {max(calls)} |")
    return 0 if right >= 0.9 * len(pairs) else 1


if __name__ == "__main__":
    sys.exit(main())
