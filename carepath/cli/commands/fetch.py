"""Download the models and data of a run ahead, for nodes without a network.

Takes the same keys as `run`. Files go to the Hugging Face cache ($HF_HOME) and to CarePath's
($CAREPATH_CACHE). On the node, point both at the same folders and set HF_HUB_OFFLINE=1.

example:
  carepath fetch model=vllm model.name=Qwen/Qwen3-VL-8B-Instruct
"""

import argparse

from carepath.cli import DONE, add_settings

arguments = add_settings


def main(args: argparse.Namespace) -> int:
    from carepath._util.console import show
    from carepath.api import configs_of
    from carepath.config import components
    from carepath.engine.plan import prepare
    from carepath.models.base import Model

    for config in configs_of(args.settings).values():
        plan = prepare(config)
        for model in (plan.model, *plan.aux.values()):
            model.fetch()
        for chain in plan.arms:
            for arm in chain.arms.values():
                arm.fetch()
        if config.judge:
            components.build(config.judge, Model, "judge", config.config_dir).fetch()  # type: ignore[type-abstract]
    show("Everything is downloaded. Run offline with HF_HUB_OFFLINE=1.")
    return DONE
