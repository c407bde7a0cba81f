#!/bin/bash
# job.sh CAPTURE JOB: says what happened to a Slurm job, from a capture that was
# recorded all the time, and writes its report to jobJOB.html.
set -euo pipefail
capture=$1 job=$2

# A heterogeneous job has a line for each component, and an array for each task.
# Of the lines of one that was requeued, the last is its latest run.
nodes='' first='' last=''
while IFS='|' read -r _ list start end; do
	[[ $start == [0-9]* ]] || continue
	nodes+=${nodes:+,}$list
	[[ -n $first && $first < $start ]] || first=$start
	# One that still runs ends at "Unknown", which sorts after every time.
	[[ $last > $end ]] || last=$end
done < <(TZ=UTC SLURM_TIME_FORMAT=standard sacct --jobs "$job" --allocations --noheader --parsable2 --format JobID,NodeList,Start,End |
	tac | awk -F'|' '!seen[$1]++')
if [[ -z $first ]]; then
	echo "job.sh: sacct knows no start of job $job" >&2
	exit 1
fi
during=(--host "$nodes" --from "${first}Z")
# Slurm cuts times to the second.
[[ $last == [0-9]* ]] && during+=(--to "$last.999Z")

rdmarec report "$capture" "${during[@]}" -o "job$job.html"
rdmarec diagnose "$capture" "${during[@]}"
