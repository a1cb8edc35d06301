"""Fitting y = g(A z): first directions, variable projection, and the search over ranks."""
