"""Executors: they make runs, here or on Dask workers. docs/clusters.md draws the processes.

in the driver      base, choose, inline, cluster, dispatch, backlog, fitting
getting workers    pool, allocation, jobs; slurm has the settings, and batch the requeued job
on a worker        worker, slot, keeper, child; processes starts and ends them all
"""
