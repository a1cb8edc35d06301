"""The goal of a probability: its settings, its answer, and its choice of runs."""
