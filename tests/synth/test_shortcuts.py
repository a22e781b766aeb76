from tests.helpers import cli, episode, task, write_cohort


def audit(folder, make):
    episodes = [episode(f"p{n}", **make(n, "ABC"[n % 3])) for n in range(30)]
    return cli("check", *write_cohort(folder, episodes), "model=random").out


def options(gold, right="yes!", wrong="nope"):
    return {letter: right if letter == gold else wrong + letter for letter in "ABC"}


def test_each_planted_shortcut_is_named(tmp_path):
    def planted(n, gold):
        stages = dict(zip("ABC", ("T1", "T2", "T3"), strict=True))
        tasks = [
            task("leaked", "staging", 2, gold, options=stages),
            task("skewed", "staging", 2, "B", options=options("B", "right")),
            task("wordy", "treatment", 2, gold, options=options(gold, "a careful plan")),
        ]
        note = {"id": "n", "at": 0, "kind": "note", "text": f"Staged c{stages[gold]}N0."}
        return {"tasks": tasks, "timeline": [note]}

    printed = " ".join(audit(tmp_path, planted).split())
    assert "30 undecided flags on 30 patients: 30 answer_in_text" in printed
    assert "skewed: B is right in 30 of 30 tasks, where luck gives 33%" in printed
    assert "wordy: the longest option is right in 30 of 30" in printed


def test_a_later_note_is_no_shortcut(tmp_path):
    def fair(n, gold):
        note = {"id": "n", "at": 3, "kind": "note", "text": "It was right."}
        asked = task("q", "staging", 2, gold, options=options(gold, "right"))
        return {"tasks": [asked], "timeline": [note]}

    printed = audit(tmp_path, fair)
    assert "No shortcut found" in printed and "No flag is open" in printed
