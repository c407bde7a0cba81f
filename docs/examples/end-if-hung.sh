#!/bin/bash
# sbatch --nodes 16 end-if-hung.sh COMMAND...: runs a command under rdmarec. If the job
# hangs, it ends with status 4 and prints the node to exclude from the next try.
# Set HANG_AFTER above the time that a checkpoint takes, as in HANG_AFTER=5m.
set -u
# A job that is requeued needs a folder of its own, or its last try would be judged.
capture=rdmarec-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}
mkdir "$capture" || exit

watch() {
	rdmarec diagnose "$capture" --follow --check=hang ${HANG_AFTER:+--hang-after "$HANG_AFTER"} --format csv >"$capture.csv"
	[[ $? == 4 ]] || return
	suspects=$(grep -m1 '^hang,' "$capture.csv" | cut -d, -f2 | tr -d '"' | tr ';' ,)
	echo "The job hung: see $capture.csv. ${suspects:+Next time, use --exclude=$suspects}"
	kill -USR1 $$
}
# Slurm ends all that is left of a job when its script exits.
trap 'exit 4' USR1
watch &

srun rdmarec record -o "$capture" -- "$@" &
wait $!
status=$?
# The watcher ends with the recordings, if there are any.
[[ -z $(ls -A "$capture") ]] || wait
exit $status
