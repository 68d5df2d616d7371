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
# SUITES="ec nn" narrows the test steps to those programs, and BENCHMARKS="NAME..." the bench step.
set -euo pipefail

readonly usual_steps=(tests portable checked memcheck racecheck bench)
readonly all_steps=("${usual_steps[@]}" python)
readonly gpu_tests='*cuda*:*Cuda*'

folder=$(dirname "$0")
if [[ ${1:-} == */* || ${1:-} == . ]]; then
  folder=$1
  shift
fi
folder=$(realpath "$folder")

steps=("$@")
((${#steps[@]} > 0)) || steps=("${usual_steps[@]}")
for step in "${steps[@]}"; do
  if [[ " ${all_steps[*]} " != *" $step "* ]]; then
    echo "gpu-check: '$step' is not one of: ${all_steps[*]}" >&2
    exit 2
  fi
done

programs=("$folder"/*_tests)
if [[ -n ${SUITES:-} ]]; then
  programs=()
  for suite in $SUITES; do programs+=("$folder/${suite}_tests"); done
fi

export GRIFFIN_REQUIRE_GPU=1
export PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
if [[ -d $folder/lib ]]; then
  export LD_LIBRARY_PATH=$folder/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi

# Usage: racecheck_skips PROGRAM
# racecheck looks only within a launch, and loses track of launches that several threads make. The
# tests of host memory, and the 26M rows of every grid, repeat the others' kernels. It also reports
# hazards inside cuBLASLt's kernels, which serve the portable matrix products.
racecheck_skips() {
  case ${1##*/} in
    ec_tests) echo ':*SeveralThreads*:EcWorkers.*:*_pageable:*_pinned:*EveryBlockAndGrid*' ;;
    nn_tests) echo ':*portable*' ;;
  esac
}

# Usage: run_tests all|quick [WRAPPER...]
# One process runs all of a program's tests, because CUDA is slow to start. Quick leaves out those
# named Large, and cli_tests, which starts many processes to run the same kernels as ec_tests.
run_tests() {
  local extent=$1 filter=$gpu_tests program status=0
  shift
  if [[ $extent == quick ]]; then filter+='-*Large*'; fi
  for program in "${programs[@]}"; do
    if [[ $extent == quick && $program == */cli_tests ]]; then continue; fi
    echo "-- ${program##*/}"
    local also_skip=
    if [[ $* == *racecheck ]]; then also_skip=$(racecheck_skips "$program"); fi
    "$@" "$program" --gtest_filter="$filter$also_skip" --gtest_brief=1 || status=1
  done
  return $status
}

# A CUDA call that returns an error is no finding: Griffin checks each one, and tests provoke some.
sanitize() {
  if ! command -v compute-sanitizer >/dev/null; then
    echo "compute-sanitizer is missing. It comes with the CUDA toolkit." >&2
    return 1
  fi
  run_tests quick compute-sanitizer --error-exitcode 1 --report-api-errors no --tool "$1"
}

# A bundle holds the package ready to run. In a checkout, it is put together here.
run_python_tests() {
  local stager
  stager=$(dirname "$0")/python.sh
  if [[ -x $stager ]]; then "$stager" stage "$folder" "$folder" || return; fi
  if [[ ! -d $folder/python-check ]]; then
    echo "This bundle has no Python module. Make one with: make python bundle CUDA=on" >&2
    return 1
  fi
  (cd "$folder/python-check" && "${PYTHON:-python3}" -m pytest --quiet -k cuda)
}

run_step() {
  case $1 in
    tests) run_tests all ;;
    portable) run_tests quick env CUDA_FORCE_PTX_JIT=1 GRIFFIN_PORTABLE=1 ;;
    checked) run_tests quick env GRIFFIN_CHECK=1 ;;
    memcheck | racecheck) sanitize "$1" ;;
    python) run_python_tests ;;
    bench)
      read -ra names <<<"${BENCHMARKS:-}"
      "$folder/griffin" bench --device cuda "${names[@]}"
      ;;
  esac
}

devices=$("$folder/griffin" devices)
echo "$devices"
if ! grep --quiet '^cuda:' <<<"$devices"; then
  echo "gpu-check: this machine has no GPU to check. To use another's: make gpu-check GPU_HOST=NAME" >&2
  exit 1
fi

summary=()
status=0
for step in "${steps[@]}"; do
  echo "== $step"
  SECONDS=0
  if run_step "$step"; then outcome=passed; else outcome=FAILED status=1; fi
  summary+=("$step: $outcome in $SECONDS s")
  echo "== ${summary[-1]}"
done
echo
printf '%s\n' "${summary[@]}"
exit $status
