#!/usr/bin/env bash
# Builds from a login node, in the worker jobs that the study's [slurm] table asks for.
#
#     cluster/login-node.sh study.toml &
#
# The build goes on after you log out, and appends its progress to study.log.
set -euo pipefail
study=${1:?name a study file}
exec nohup surrogate build "$@" >>"${study%.toml}.log" 2>&1
