"""Install CarePath and its test tools into .venv and run the tests. Arguments go to pytest."""

import os
import sys

from environment import ROOT, hand_over, ready

EXTRAS = ("local", "retrieval", "anthropic", "gemini", "ray", "parquet", "trl", "verifiers")
IN_PARALLEL = ("--numprocesses=logical", "--maxprocesses=4", "--dist=loadfile")

python = ready(*EXTRAS, "dev")
os.chdir(ROOT)
if sys.argv[1:] != ["--install-only"]:
    hand_over(python, "-m", "pytest", *(sys.argv[1:] or IN_PARALLEL))
