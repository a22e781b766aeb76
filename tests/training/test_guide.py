"""docs/training.md, followed step by step with a tiny model in place of the real one."""

import pytest

from tests.helpers import cli, doc_blocks, doc_commands, summary

PAGE, MODEL = "docs/training.md", "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.extra
def test_the_guide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    pytest.importorskip("trl")
    from tests.models import tiny

    model = str(tiny.save("llama", tmp_path / "tiny", max_position_embeddings=8192))
    *exporting, unseen, evaluate = doc_commands(PAGE)
    done = [cli(*words) for words in (*exporting, unseen)]
    assert [outcome.code for outcome in done] == [0, 0, 0, 0]
    assert doc_blocks(PAGE, "text")[0] in done[2].out
    script = doc_blocks(PAGE, "python")[0].replace(MODEL, model)
    exec(script.replace("assistant_only_loss=True, ", ""), {})  # TRL knows no tiny model's template
    outcome = cli(*(word.replace(MODEL, model) for word in evaluate))
    assert outcome.code == 0, outcome.err
    scored = summary("runs/tuned")
    assert scored["complete"] and "trained_on" not in str(scored["warnings"])
