"""Executors: they run simulators, here or on Dask workers."""
