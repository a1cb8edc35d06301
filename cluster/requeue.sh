#!/usr/bin/env bash
# Submits a build that requeues itself until the study ends, and shows its status until it has.
#
#     cluster/requeue.sh study.toml
#
# Ctrl-C ends only the watching. To end the build, scancel its job.
set -euo pipefail
submitted=$(surrogate submit --json "$@")
field() { python3 -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$1" <<<"$submitted"; }
job=$(field job) store=$(field store)
echo "Job $job, with its output in $(field log)"

while [ -n "$(squeue --noheader --jobs="$job" 2>/dev/null)" ]; do
    sleep "${EVERY:-60}"
    if [ -e "$store" ]; then surrogate status "$store"; fi
done
echo "Job $job has ended. The end of its output:"
tail "$(field log)"
