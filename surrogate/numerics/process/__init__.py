"""Gaussian processes on plain arrays: a kernel, its likelihood, and a search over kernels."""
