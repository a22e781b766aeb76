"""Evaluate a small model, train a LoRA with TRL on synthetic patients, and evaluate it again.

    python scripts/train_small.py text|vision OUT

It needs the extra `trl` and no GPU. The test patients have another seed and held-out wording.
A step whose files are in OUT is not repeated.
"""

import argparse
import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import chdir, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml

import carepath
from carepath.errors import InputError
from carepath.synth.episodes import make_episodes
from carepath.synth.recipe import Recipe
from carepath.training.export import SftExport

SIDE = 192  # pixels, for which SmolVLM takes a token for each square of 64
PROCESSOR: dict[str, Any] = {
    "do_image_splitting": False,
    "size": {"longest_edge": SIDE},
    "max_image_size": {"longest_edge": SIDE},
    "image_seq_len": (SIDE // 64) ** 2,
}
LAYERS = r".*layers\.\d+\.(self_attn\.[qv]|mlp\.down)_proj"


@dataclass(frozen=True)
class Experiment:
    model: str
    task: str
    prompt: str
    synth: dict[str, Any]
    train: int
    test: int
    epochs: int
    adapted: str
    """A pattern for the modules that get a LoRA."""
    keys: tuple[str, ...]
    """Of every run."""
    arms: str = "[full]"

    @property
    def sees(self) -> bool:
        return bool(self.synth["scans"])


EXPERIMENTS = {
    "text": Experiment(
        model="HuggingFaceTB/SmolLM2-135M-Instruct",
        task="t-stage",
        prompt="Is it T1, T2, T3 or T4?",
        synth={"scans": False},
        train=300,
        test=100,
        epochs=1,
        adapted=LAYERS,
        keys=("prompt.system=Stage the tumour.",),
    ),
    "vision": Experiment(
        model="HuggingFaceTB/SmolVLM-256M-Instruct",
        task="n-stage",
        prompt="Are the neck nodes N0, N1, N2 or N3?",
        synth={"scans": True, "sequences": ["t1c"], "matrix": 128, "slices": 4},
        train=240,
        test=100,
        epochs=4,
        adapted=rf".*text_model{LAYERS}|.*modality_projection\.proj",
        keys=("slices=4", "montage=true", "window=55/30"),
        arms="[full,no_images,swapped_images]",
    ),
}


def cohort(folder: Path, experiment: Experiment, size: int, **keys: Any) -> list[str]:
    """Synthetic patients, cut down to the experiment's task. Returns the keys that play them."""
    if not (file := folder / "episodes.yaml").exists():
        recipe = Recipe(out=folder, language="en", **experiment.synth, **keys)
        folder.mkdir(parents=True, exist_ok=True)
        episodes, numbers = [], count()
        while len(episodes) < size:
            with suppress(InputError):  # a tumour that four slices would miss
                for episode in make_episodes(next(numbers), recipe):
                    episodes += shortened(episode, experiment)
        file.write_text(yaml.safe_dump_all(episodes), "utf-8")
    return ["cohort=folder", f"cohort.path={file}", *experiment.keys]


def shortened(episode: dict[str, Any], experiment: Experiment) -> Iterator[dict[str, Any]]:
    """A CPU pays for every token: one scan or its report, one question, options without letters."""
    for task in (task for task in episode["tasks"] if task["id"] == experiment.task):
        (entry,) = (entry for entry in episode["timeline"] if entry["id"] in task["needs"])
        kept = "id", "kind", "path" if experiment.sees else "text"
        asked = {key: task[key] for key in ("id", "phase", "needs")} | {
            "cutoff": 0,
            "prompt": experiment.prompt,
            "options": {text: text for text in sorted(task["options"].values())},
            "answer": task["options"][task["answer"]],
        }
        timeline = [{key: entry[key] for key in kept} | {"at": 0}]
        yield episode | {"timeline": timeline, "tasks": [asked], "meta": {}}


def train(data: Path, adapter: Path, experiment: Experiment) -> None:
    import torch
    from datasets import load_dataset
    from peft import LoraConfig
    from transformers import AutoProcessor, set_seed
    from trl import SFTConfig, SFTTrainer

    set_seed(0)
    sees = experiment.sees
    file = data / ("train.jsonl" if sees else "text.jsonl")
    settings = SFTConfig(
        output_dir=str(adapter),
        model_init_kwargs={"dtype": torch.float32},
        num_train_epochs=experiment.epochs,
        learning_rate=1e-3,
        warmup_steps=5,
        per_device_train_batch_size=4,
        train_sampling_strategy="sequential",  # twins share a batch, where their anatomy cancels
        assistant_only_loss=True,
        max_length=None,
        activation_checkpointing=False,
        use_cpu=not torch.cuda.is_available(),
        bf16=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = SFTTrainer(
        experiment.model,
        settings,
        train_dataset=load_dataset("json", data_files=str(file), split="train"),
        processing_class=AutoProcessor.from_pretrained(
            experiment.model, **PROCESSOR if sees else {}
        ),
        peft_config=LoraConfig(r=16, lora_alpha=32, target_modules=experiment.adapted),
    )
    if sees:
        encode_once(trainer.model.get_base_model().model.vision_model)
    with chdir(data):  # the pictures' paths start there
        trainer.train()
    trainer.save_model()


def encode_once(encoder: Any) -> None:
    """The frozen encoder would take over half of every epoch, to give the same features again."""
    import torch
    from transformers.modeling_outputs import BaseModelOutput

    encode, kept = encoder.forward, {}

    def forward(pixel_values: torch.Tensor, **_: Any) -> BaseModelOutput:
        keys = [picture.cpu().numpy().tobytes() for picture in pixel_values]
        for key, picture in zip(keys, pixel_values, strict=True):
            if key not in kept:
                with torch.no_grad():
                    kept[key] = encode(picture[None]).last_hidden_state
        return BaseModelOutput(last_hidden_state=torch.cat([kept[key] for key in keys]))

    encoder.forward = forward


def evaluate(out: Path, experiment: Experiment, *keys: str) -> carepath.Run:
    """Options are scored and not generated, so that learning the answer's format gains nothing."""
    model = ["model=transformers", f"model.name={experiment.model}", "model.score_choices=true"]
    if experiment.sees:
        model.append(f"model.processor_kwargs={json.dumps(PROCESSOR)}")
    return play(out, *model, f"arms={experiment.arms}", *keys)


def play(out: Path, *keys: str) -> carepath.Run:
    run = carepath.run(*keys, f"out={out}")
    if not isinstance(run, carepath.Run) or not run.complete:
        raise SystemExit(f"{out} is incomplete. Run the command again.")
    return run


def report(runs: dict[str, carepath.Run]) -> None:
    for name, run in runs.items():
        rate = run.summary["arms"]["full"]["metrics"]["task_accuracy"]
        print("{}: {k}/{n}, {value:.1%} ({low:.1%} to {high:.1%})".format(name, **rate))
        if images := run.summary.get("findings", {}).get("images"):
            print(f"  findings.images: {images['verdict']}. {images['text']}")
        for warning in run.summary["warnings"]:
            print(f"  {warning['code']}: {warning['text']}")
    for name in ("before", "constant"):
        contrasts = carepath.compare(runs[name], runs["after"], arm="full").set_index("metric")
        gain = contrasts.loc["task_accuracy"]
        points = (100 * gain[key] for key in ("delta", "low", "high"))
        print("after - {}: {:+.1f} points ({:+.1f} to {:+.1f})".format(name, *points))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    logging.basicConfig(format="%(message)s")
    experiment, out = EXPERIMENTS[args.experiment], args.out.absolute()
    data, adapter = out / "data", out / "adapter"

    if not (data / "train.jsonl").exists():
        keys = {"seed": 1, "wording": "tune", "twins": experiment.sees}
        seen = cohort(out / "train", experiment, experiment.train, **keys)
        gold = play(out / "gold", *seen, "model=oracle", "arms=[full]")
        SftExport(format="sft", out=data).write(gold.path)
    if not (adapter / "adapter_model.safetensors").exists():
        train(data, adapter, experiment)

    tests = out / "test"
    unseen = cohort(tests / "cohort", experiment, experiment.test, seed=2, wording="heldout")
    trained = f"model.adapter={adapter}", f"trained_on={data}"
    runs = {
        "constant": play(tests / "constant", *unseen, "model=majority", "arms=[full]"),
        "before": evaluate(tests / "before", experiment, *unseen),
        "after": evaluate(tests / "after", experiment, *unseen, *trained),
    }
    report(runs)
    print(f"{time.process_time() / 60:.1f} CPU minutes")


if __name__ == "__main__":
    main()
