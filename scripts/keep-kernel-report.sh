#!/usr/bin/env bash
# Usage: keep-kernel-report.sh COMMAND...
# Runs a compile. If it asks for --resource-usage, ptxas's report goes to OBJECT.report instead of
# the terminal.
set -uo pipefail

[[ " $* " == *" --resource-usage "* ]] || exec "$@"

previous=
for argument; do
  if [[ $previous == -o ]]; then report=$argument.report; fi
  previous=$argument
done

"$@" 2>"$report"
status=$?
grep --invert-match --extended-regexp '^ptxas info|bytes stack frame' "$report" >&2
exit $status
