"""`vf-eval carepath-verifiers`. verifiers finds an environment by a top-level module alone."""

from carepath.training.verifiers import CarePathEnv, CarePathHarness, CarePathTaskset

__all__ = ["CarePathEnv", "CarePathHarness", "CarePathTaskset"]
