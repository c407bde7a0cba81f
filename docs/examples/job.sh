#!/bin/bash
# job.sh CAPTURE JOB: says what happened to a Slurm job, from a capture that was
# recorded all the time, and writes its report to jobJOB.html.
set -euo pipefail
capture=$1 job=$2

# The last line is the latest run of a job that was requeued.
IFS='|' read -r nodes start end < <(TZ=UTC SLURM_TIME_FORMAT=standard \
	sacct --jobs "$job" --allocations --noheader --parsable2 --format NodeList,Start,End | tail -n 1) || true
if [[ ${start:-} != [0-9]* ]]; then
	echo "job.sh: sacct knows no start of job $job" >&2
	exit 1
fi
during=(--host "$nodes" --from "${start}Z")
# A job that still runs has no end. Slurm cuts times to the second.
[[ $end == [0-9]* ]] && during+=(--to "$end.999Z")

rdmarec report "$capture" "${during[@]}" -o "job$job.html"
rdmarec diagnose "$capture" "${during[@]}"
