"""Simulators: each maps one run to its outputs."""
