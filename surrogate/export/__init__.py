"""The surrogate in other programs."""
