"""Orthonormal polynomials: their terms, least squares in them, and choosing a few."""
