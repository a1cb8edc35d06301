#!/usr/bin/env bash
# Builds inside one allocation, with a worker on every task.
#
#     sbatch --ntasks=64 cluster/allocation.sbatch study.toml
#
# If the wall time ends first, submit it again: the build resumes.
#SBATCH --job-name=surrogate
#SBATCH --ntasks=16
#SBATCH --mem-per-cpu=1G
#SBATCH --time=04:00:00

# Load your site's modules, and activate your environment, here.

# With exec, Slurm's signals reach the build, which then stops cleanly.
exec surrogate build "$@"
