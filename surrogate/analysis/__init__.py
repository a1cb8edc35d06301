"""Answers from a fitted surrogate."""
