"""Check the local engines and the embedder on a GPU, with nothing to download.

Qwen3-VL and InternVL are built at about 2B parameters with random weights, and play synthetic
patients. Each part runs in a process of its own, and one that takes more than 8 minutes is ended
and is not met. Parts that need a missing extra, `vllm` or `retrieval`, are left out and named.

  replies    In float32, the batched path gives the replies of one plain `generate` per request. It
             still does when it must shrink its batch, with room for only one request.
  bfloat16   At each token, the plain path's logits are within 20% of those in float32, and the
             batched path's are at most twice as far off. Both choose the same word at most steps.
  speed      The batched path has 4 times the plain path's throughput, without loading.
  vllm       vLLM answers every request. Its throughput beside `LLM.chat` is printed.
  cache, vllm_cache
             With a prefix cache that holds two and a half of eight patients, at most 1.15 times as
             many prompt tokens are computed as with `concurrency=1`.
  retrieval  The embedder and the reranker choose the GPU, and give a text the same bits whatever
             is in its batch.

It is meant for a GPU of 24 GiB or more, takes 5 GiB of disk, and exits 1 if a check is not met.
`--small` takes the same steps on a CPU with tiny models, but for those on speed and on vLLM.
"""

import argparse
import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

SECONDS = 450  # which leaves time to start and to clear up within 8 minutes
MODELS = ("qwen3_vl", "internvl")
PARTS = {
    f"{check}-{model}": (check, model)
    for check in ("replies", "bfloat16", "speed", "vllm")
    for model in MODELS
}
# The two models have the same language model, and the embedder is neither.
PARTS |= {check: (check, MODELS[0]) for check in ("cache", "vllm_cache", "retrieval")}
NEEDS = {"vllm": "vllm", "vllm_cache": "vllm", "retrieval": "sentence_transformers"}
NOT_SMALL = ("speed", "vllm", "vllm_cache")


def here(part: str, small: bool) -> bool:
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # or cuDNN's convolutions would not be float32
    import torch
    import transformers as hf
    from harness import gpu_parts

    if small:
        torch.set_num_threads(1)  # more only wait for each other on tensors this small
    device = "the CPU" if small else torch.cuda.get_device_name()
    print(f"{part}: torch {torch.__version__} and transformers {hf.__version__} on {device}")
    hf.logging.disable_progress_bar()
    (check, model), verdicts = PARTS[part], []
    with tempfile.TemporaryDirectory() as folder:
        for met, text in getattr(gpu_parts, check)(gpu_parts.Subject(model, Path(folder), small)):
            print(f"  {'met' if met else 'NOT MET'}: {text}", flush=True)
            verdicts.append(met)
    return all(verdicts)


def apart(command: list[str], seconds: float) -> bool:
    """Whatever it started or wrote is gone afterwards, however it ended."""
    with tempfile.TemporaryDirectory() as folder:
        child = subprocess.Popen(command, env=os.environ | {"TMPDIR": folder}, process_group=0)
        try:
            return child.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            print(f"  NOT MET: it did not end within {seconds} s", flush=True)
            return False
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--small", action="store_true", help="tiny models on a CPU")
    parser.add_argument("--model", choices=MODELS, help="only the parts of this one")
    parser.add_argument("--part", choices=PARTS, action="append", help="only this one")
    parser.add_argument("--here", action="store_true", help="in this process, with no time limit")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped by SIGTERM."))
    if not given.small:
        import torch

        if not torch.cuda.device_count():  # which takes no memory on one
            parser.error("torch sees no CUDA device. Use --small to check on a CPU.")
    failed = []
    for part in given.part or PARTS:
        (check, model), began = PARTS[part], time.monotonic()
        if not given.part and (
            given.model not in (None, model) or (given.small and check in NOT_SMALL)
        ):
            continue
        if check in NEEDS and not importlib.util.find_spec(NEEDS[check]):
            print(f"{part}: not checked, since {NEEDS[check]} is not installed.", flush=True)
            met = not given.part
        elif given.small or given.here:
            met = here(part, given.small)
            print(f"  {time.monotonic() - began:.0f} s", flush=True)
        else:
            met = apart([sys.executable, "-u", __file__, "--here", "--part", part], SECONDS)
        failed += [part] * (not met)
    if failed and not given.here:
        print(f"Not met: {', '.join(failed)}.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
