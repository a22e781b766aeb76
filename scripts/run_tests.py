"""Install CarePath and its test tools into .venv and run the tests. Arguments go to pytest."""

import argparse
import os

from environment import ROOT, hand_over, ready

EXTRAS = ("local", "retrieval", "anthropic", "gemini", "ray", "parquet", "trl", "verifiers")
EXTRAS += ("figures", "inspect", "dev")

parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("--plain", action="store_true", help="install no extra, and test the rest")
parser.add_argument("--install-only", action="store_true")
args, words = parser.parse_known_args()

python = ready("test") if args.plain else ready(*EXTRAS)
os.chdir(ROOT)
if not args.install_only:
    parallel = ["--numprocesses=logical", "--maxprocesses=4", "--dist=loadfile"]
    chosen = ["-m", "not extra and not model"] if args.plain else []
    hand_over(python, "-m", "pytest", *chosen, *(words or parallel))
