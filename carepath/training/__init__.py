"""Training on episodes: an environment, its adapters for trainers, and exports of a run."""
