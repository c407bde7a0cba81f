#!/bin/bash
# history.sh CAPTURE FILE [DAY]: appends to a CSV file the jobs that ended after the last
# day in it, and before DAY. Days are UTC's. A job is thus counted once, when it is over.
set -euo pipefail
# The hour lets a job that only pauses at midnight go on.
capture=$1 file=$2 day=${3:-$(date -u -d '1 hour ago' +%F)}

exec 3>>"$file"
flock 3
# Status 3 says that a damaged file was passed over.
jobs=$(rdmarec jobs "$capture" --format csv) || [[ $? == 3 ]]
last=$(tail -n +2 "$file" | cut -d, -f3 | cut -c1-10 | sort | tail -n 1)
[[ -s $file ]] || head -n 1 <<<"$jobs" >&3
awk -F, -v last="$last" -v day="$day" 'NR > 1 && substr($3, 1, 10) > last && $3 < day' <<<"$jobs" >&3
