#!/usr/bin/env bash
# Usage: gpu-check.sh [FOLDER] [STEP...]
# Checks the programs in FOLDER (by default, beside this script) on this machine's GPU.
#
# Steps, all but python by default:
#   tests      the GPU tests
#   portable   the quick ones again, from the embedded PTX, as a GPU other than Hopper runs them
#   checked    the quick ones again, with GRIFFIN_CHECK=1
#   memcheck   the quick ones under compute-sanitizer
#   racecheck  likewise
#   bench      griffin bench
#   python     the Python GPU tests, in $PYTHON (python3), which needs PyTorch, CuPy and JAX
#
# The steps are cut into jobs, named STEP.PROGRAM.SHARD, of which JOBS run at once. Each one's output
# goes to a file in LOGS (FOLDER/gpu-check-logs).
# SUITES="ec nn" narrows the test steps to those programs, and BENCHMARKS="NAME..." the bench step.
set -euo pipefail

# The slowest start first, so that the cores finish together.
readonly usual_steps=(portable racecheck memcheck tests checked bench)
readonly all_steps=("${usual_steps[@]}" python)
readonly gpu_tests='*cuda*:*Cuda*'
# These take much of the GPU's memory, ask how much is free, or time something.
readonly tests_that_run_alone='Large|FreeMemory|Bench|^Tune\.'
# CUDA is slow to start, so a job takes several tests. Every portable job compiles the PTX anew.
declare -rA tests_per_job=([portable]=1000 [racecheck]=6 [memcheck]=16 [tests]=48 [checked]=48)
readonly mebibytes_per_job=5000

# Usage: racecheck_skips SUITE
# racecheck is slow, looks only within a launch, and loses track of launches that several threads
# make. So it leaves out the tests that repeat the others' kernels with more rows, other memory or
# other plans. It also reports hazards inside cuBLASLt's kernels, which serve the portable, the
# batched and the float32 matrix products.
racecheck_skips() {
  echo -n ':*SeveralThreads*'
  case $1 in
    ec)
      echo -n ':EcWorkers.*:*_pageable:*_pinned:*EveryBlockAndGrid*:EcMemory.*'
      echo ':*HundredThousand*:*WritesEveryRow*:EcTuning.EveryWindow*'
      ;;
    nn)
      echo -n ':*portable*:BroadcastMatmul.*:CudaBroadcast.*:GemmTuning.*:*Fitted*DrawnPlans*'
      echo ':Quantized.*'
      ;;
    nn_row) echo ':*portable*:MixedTypes.*:Sampling.DrawsFollow*' ;;
    models) echo ':*AsAWholePassWould*:*AfterStoppingEarly*' ;;
  esac
}

# Usage: list_tests STEP SUITE
# The quick tests are all but those named Large, and cli's and capi's, which run the other suites'
# kernels many times over.
list_tests() {
  local filter=$gpu_tests
  if [[ $1 != tests && ($2 == cli || $2 == capi) ]]; then return; fi
  if [[ $1 != tests ]]; then filter+='-*Large*'; fi
  if [[ $1 == portable ]]; then filter+=':*/cuda_portable'; fi # There, /cuda is the same test.
  if [[ $1 == racecheck ]]; then filter+=$(racecheck_skips "$2"); fi
  "$folder/$2_tests" --gtest_list_tests --gtest_filter="$filter" |
    awk '/^[^ ]/ { suite = $1 } /^  / { print suite $1 }'
}

# Usage: plan_tests STEP SUITE
# Deals the tests out to LOGS/JOB.tests, so that no job is empty, and queues the jobs.
plan_tests() {
  local names name shared=() job=$1.$2
  names=$(list_tests "$1" "$2")
  for name in $names; do
    if [[ $name =~ $tests_that_run_alone ]]; then
      echo "$name" >>"$logs/$job.alone.tests"
    else
      shared+=("$name")
    fi
  done
  if [[ -e $logs/$job.alone.tests ]]; then alone+=("$job.alone"); fi

  local shards=$(((${#shared[@]} + tests_per_job[$1] - 1) / tests_per_job[$1])) i
  for i in "${!shared[@]}"; do echo "${shared[i]}" >>"$logs/$job.$((i % shards + 1)).tests"; done
  for ((i = 1; i <= shards; ++i)); do together+=("$job.$i"); done
}

# A bundle holds the package ready to run. In a checkout, it is put together here.
run_python_tests() {
  if [[ -x $scripts/python.sh ]]; then "$scripts/python.sh" stage "$folder" "$folder" || return; fi
  if [[ ! -d $folder/python-check ]]; then
    echo "This bundle has no Python module. Make one with: make python bundle CUDA=on" >&2
    return 1
  fi
  # -k also matches the folders below the root, and build/cuda would select every test.
  (cd "$folder/python-check" && "${PYTHON:-python3}" -m pytest --quiet --rootdir=. -k cuda)
}

# Usage: execute JOB
execute() {
  local step suite names wrapper=()
  IFS=. read -r step suite _ <<<"$1"
  case $step in
    python) run_python_tests; return ;;
    bench)
      read -ra names <<<"${BENCHMARKS:-}"
      "$folder/griffin" bench --device cuda "${names[@]}"
      return
      ;;
    portable) wrapper=(env CUDA_FORCE_PTX_JIT=1 GRIFFIN_PORTABLE=1) ;;
    checked) wrapper=(env GRIFFIN_CHECK=1) ;;
    # A CUDA call that returns an error is no finding: Griffin checks each one, and tests provoke
    # some. A shard may hold only tests of host code, and be slow to start on a busy machine.
    memcheck | racecheck)
      wrapper=(compute-sanitizer --tool "$step" --error-exitcode 1 --report-api-errors no
        --require-cuda-init no --launch-timeout 120)
      ;;
  esac
  "${wrapper[@]}" "$folder/${suite}_tests" --gtest_filter="$(paste -sd: "$logs/$1.tests")"
}

lost_track() { grep --quiet -iE '^=========.*(internal sanitizer error|track)' "$logs/$1.log"; }

# Usage: run_job JOB
run_job() {
  local outcome=passed start=$SECONDS
  execute "$1" &>"$logs/$1.log" </dev/null || outcome=FAILED
  if lost_track "$1"; then outcome=UNCHECKED; fi
  echo "$1: $outcome in $((SECONDS - start)) s" | tee "$logs/$1.result"
}

passed() { grep --quiet --no-messages ': passed' "$logs/$1.result"; }

# A job a core, for as many as the GPU has memory.
default_jobs() {
  local jobs mebibytes
  jobs=$(nproc)
  mebibytes=$(nvidia-smi --id=0 --query-gpu=memory.total --format=csv,noheader,nounits 2>&1) || true
  [[ $mebibytes =~ ^[0-9]+$ ]] || mebibytes=0
  if ((jobs * mebibytes_per_job > mebibytes)); then jobs=$((mebibytes / mebibytes_per_job)); fi
  echo $((jobs > 0 ? jobs : 1))
}

run_jobs() {
  local job at_once=${JOBS:-$(default_jobs)}
  echo "== ${#together[@]} jobs, $at_once at a time. Their output is in $logs"
  export scripts folder logs
  export -f run_job execute lost_track
  printf '%s\n' "${together[@]}" |
    xargs --no-run-if-empty --max-procs="$at_once" -I{} bash -c 'run_job {}' || true

  # compute-sanitizer can lose track of launches while another process shares the GPU.
  local again=()
  for job in "${together[@]}"; do
    if lost_track "$job"; then again+=("$job"); fi
  done
  echo "== $((${#again[@]} + ${#alone[@]})) jobs, one at a time, after $SECONDS s"
  for job in "${again[@]}" "${alone[@]}"; do run_job "$job"; done
}

# Shows the benchmarks, the end of each job that failed, and a line a step.
report() {
  local job step status=0
  if [[ -e $logs/bench.log ]] && passed bench; then cat "$logs/bench.log"; fi
  for job in "${together[@]}" "${alone[@]}"; do
    if passed "$job"; then continue; fi
    echo "== The end of $logs/$job.log"
    grep --invert-match -E '^(\[ +(RUN|OK) +\]|\[-+\]|$)' "$logs/$job.log" | tail -n 40 || true
  done
  echo
  for step in "${steps[@]}"; do
    local outcome=passed failed=() tests=("$logs/$step".*.tests)
    for job in "${together[@]}" "${alone[@]}"; do
      if [[ ${job%%.*} == "$step" ]] && ! passed "$job"; then failed+=("$job"); fi
    done
    if ((${#failed[@]} > 0)); then outcome="FAILED in ${failed[*]}" status=1; fi
    echo "$step${tests[*]:+, $(cat "${tests[@]}" | wc -l) tests}: $outcome"
  done
  echo "It took $SECONDS s."
  return $status
}

die() {
  echo "gpu-check: $2" >&2
  exit "$1"
}

shopt -s nullglob
scripts=$(realpath "$(dirname "$0")")
folder=$scripts
if [[ ${1:-} == */* || ${1:-} == . ]]; then
  folder=$(realpath "$1")
  shift
fi

(($# > 0)) || set -- "${usual_steps[@]}"
for step; do
  [[ " ${all_steps[*]} " == *" $step "* ]] || die 2 "'$step' is not one of: ${all_steps[*]}"
done
steps=()
for step in "${all_steps[@]}"; do
  if [[ " $* " == *" $step "* ]]; then steps+=("$step"); fi
done
[[ ${JOBS:-1} =~ ^[1-9][0-9]*$ ]] || die 2 "JOBS is '$JOBS', but must be a positive number"

read -ra suites <<<"${SUITES:-}"
if ((${#suites[@]} == 0)); then
  for program in "$folder"/*_tests; do suites+=("$(basename "$program" _tests)"); done
fi
((${#suites[@]} > 0)) || die 1 "there are no test programs in $folder"

export GRIFFIN_REQUIRE_GPU=1
export PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
if [[ -d $folder/lib ]]; then
  export LD_LIBRARY_PATH=$folder/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi

devices=$("$folder/griffin" devices)
echo "$devices"
grep --quiet '^cuda:' <<<"$devices" ||
  die 1 "this machine has no GPU to check. To use another's: make gpu-check GPU_HOST=NAME"
if [[ " ${steps[*]} " =~ (memcheck|racecheck) ]] && ! command -v compute-sanitizer >/dev/null; then
  echo "compute-sanitizer is missing, so its steps will fail. It comes with the CUDA toolkit." >&2
fi

logs=$(realpath --canonicalize-missing "${LOGS:-$folder/gpu-check-logs}")
mkdir -p "$logs"
for step in "${all_steps[@]}"; do
  rm -f "$logs/$step".{log,result} "$logs/$step".*.*.{log,result,tests}
done

together=()
alone=()
for step in "${steps[@]}"; do
  case $step in
    bench | python) alone+=("$step") ;;
    *) for suite in "${suites[@]}"; do plan_tests "$step" "$suite"; done ;;
  esac
done
run_jobs
report
