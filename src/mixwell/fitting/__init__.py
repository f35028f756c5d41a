"""Run a specification: its length, its chains, checkpoints and the verdict. The result is a posterior."""
