"""Log-probabilities from a real model, against one plain forward pass over prompt and reply."""

import importlib.util
import os

import pytest

pytest.importorskip("torch", reason="needs the extra `local`")

import torch
import transformers

from carepath.store.store import Store
from tests.confidence.scripted import assert_scores_are_sklearns
from tests.helpers import answers, cli, episode, task, write_cohort

pytestmark = pytest.mark.model
NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
SERVER = os.environ.get("CAREPATH_TEST_SERVER")
"""The address of a server that has NAME in float32."""
LOCAL = ["model=transformers", "model.dtype=float32", "model.device=cpu"]
VLLM = ["model=vllm", "model.dtype=float32", "model.context_window=512"]
VLLM += ["model.engine_args.enforce_eager=true", "model.engine_args.max_num_seqs=4"]
SAMPLING = ["model.temperature=0.3", "model.top_p=0.9"]
PENALTY = "model.repetition_penalty=1.05"
FACTS = {
    "Is the sky blue?": "yes",
    "Is ice hot?": "no",
    "Do fish swim?": "yes",
    "Is the moon made of cheese?": "no",
    "Is two larger than ten?": "no",
    "Is Paris in France?": "yes",
    "Is a whale an insect?": "no",
    "Is the lung a bone?": "no",
}


@pytest.fixture(scope="module")
def plain():
    network = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    return network, transformers.AutoTokenizer.from_pretrained(NAME)


@pytest.mark.parametrize(
    "words",
    [
        pytest.param([*LOCAL, *SAMPLING, PENALTY], id="batched"),
        pytest.param(
            [*LOCAL, *SAMPLING, PENALTY, "model.batch_size=1", "model.reuse_cache=false"],
            id="plain",
        ),
        pytest.param(
            [*VLLM, *SAMPLING, PENALTY],
            id="vllm",
            marks=pytest.mark.skipif(not importlib.util.find_spec("vllm"), reason="needs vLLM"),
        ),
        *(
            pytest.param(
                ["model=openai", f"model.base_url={SERVER}", *SAMPLING, f"model.stream={stream}"],
                id=f"served-stream-{stream}",
                marks=pytest.mark.skipif(not SERVER, reason="needs CAREPATH_TEST_SERVER"),
            )
            for stream in (False, True)
        ),
    ],
)
def test_confidence_is_the_raw_probability_of_the_answers_token(words, plain, tmp_path):
    (network, tokenizer), run = plain, tmp_path / "run"
    prompts = {f"p{n}": f"{asked} Answer in one word, yes or no." for n, asked in enumerate(FACTS)}
    keys = {"question": None, "options": {"yes": "", "no": ""}}
    episodes = [
        episode(name, timeline=[], tasks=[task("q", "diagnosis", 0, gold, prompt=prompt, **keys)])
        for (name, prompt), gold in zip(prompts.items(), FACTS.values(), strict=True)
    ]
    words = [*words, f"model.name={NAME}", "model.max_tokens=16", "confidence=logprobs"]
    outcome = cli("run", *write_cohort(tmp_path / "cohort", episodes), *words, f"out={run}")
    assert outcome.code == 0, outcome.err
    with Store(run) as store:
        stored = {call.episode: call.reply.logprobs for call in store.all_calls()}
    for row in answers(run):
        chat = [{"role": "user", "content": prompts[row["episode"]]}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        said = tokenizer.encode(row["response"])
        with torch.inference_mode():
            logits = network(torch.tensor([prompt + said])).logits[0, len(prompt) - 1 : -1]
        expected = logits.log_softmax(-1)[range(len(said)), said]
        found = [token[1] for token in stored[row["episode"]]][: len(said)]
        assert found == pytest.approx(expected.tolist(), abs=1e-3)
        if row["answer"]:
            at = [tokenizer.decode(x).strip().lower() for x in said].index(row["answer"])
            assert row["confidence"] == pytest.approx(expected[at].exp().item(), abs=1e-3)
    assert sum(row["status"] == "ok" for row in answers(run)) >= 4
    assert_scores_are_sklearns(run)
