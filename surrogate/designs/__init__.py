"""Designs: stateless rules that say which points to run next."""
