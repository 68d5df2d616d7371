#!/usr/bin/env bash
# Usage: sanitize.sh asan|tsan|fuzz
# Builds the CMake preset of that name, which has assertions on and no CUDA, and runs it.
#
#   asan   every test but the largest, under AddressSanitizer and UndefinedBehaviorSanitizer
#   tsan   the thread pool, the curve's workers and the program's pipeline, under ThreadSanitizer
#   fuzz   each target in tests/fuzz, for FUZZ_SECONDS (10)
set -euo pipefail
cd "$(dirname "$0")/.."

preset=${1:-}
readonly preset build=build/$preset

# Some tests expect the program to fail, so a finding needs a status of its own. Others ask for more
# memory than there is, preload a library, or start threads in a forked child.
export ASAN_OPTIONS=exitcode=66:allocator_may_return_null=1:verify_asan_link_order=0
export UBSAN_OPTIONS=exitcode=66:print_stacktrace=1
export TSAN_OPTIONS=exitcode=66:allocator_may_return_null=1:halt_on_error=1:die_after_fork=0

# GCC 12's run-times can't place their shadow memory where addresses have 32 random bits.
if setarch -R true 2>/dev/null; then launcher=(setarch -R); else launcher=(); fi

# Usage: run_tests PROGRAM FILTER [SKIPPED]
# It fails if no test matches. It starts a process a core, because a sanitizer is slow to start.
# In these builds the curve's portable routes would repeat its default ones.
run_tests() {
  local filter="--gtest_filter=$2-*Large*:*HundredThousand*:*/cpu*_portable:*cuda*:*Cuda*:${3:-}"
  echo -n "== ${1##*/}: "
  "${launcher[@]}" "$1" --gtest_list_tests "$filter" | grep --count '^  ' || return
  seq 0 $(($(nproc) - 1)) | GTEST_TOTAL_SHARDS=$(nproc) xargs --max-procs=0 -I{} \
    env GTEST_SHARD_INDEX={} "${launcher[@]}" "$1" --gtest_brief=1 "$filter"
}

run_asan() {
  cmake --build --preset asan
  # These run the other curve tests' code over many more rows, which takes minutes here.
  local repeats='EcCpuTuning.*:EcWindows.*:EcVerify.Counts*:EcWorkers.Redo*'
  repeats+=':EcMemory.StaysWithin*:EcMemory.RunsWithin*:EcMemory.ServesSeveral*'
  local program status=0
  for program in "$build"/*_tests; do run_tests "$program" '*' "$repeats" || status=1; done
  return $status
}

run_tsan() {
  cmake --build --preset tsan
  run_tests "$build/core_tests" '*'
  run_tests "$build/ec_tests" '*EcWorkers.*'
  run_tests "$build/cli_tests" '*Curve.*:Input.*:Output.*'
}

run_fuzz() {
  local seeds name targets=()
  for seeds in tests/fuzz/*-seeds; do targets+=("fuzz_$(basename "$seeds" -seeds)"); done
  cmake --build "$build" --target "${targets[@]}"
  for name in "${targets[@]#fuzz_}"; do
    echo "== $name"
    mkdir -p "$build/corpus/$name"
    "${launcher[@]}" "$build/fuzz_$name" -verbosity=0 -print_final_stats=1 -timeout=60 \
      -max_total_time="${FUZZ_SECONDS:-10}" -artifact_prefix="$build/$name-" \
      "$build/corpus/$name" "tests/fuzz/$name-seeds"
  done
}

case $preset in
  asan | tsan | fuzz) cmake --preset "$preset" --log-level=WARNING ;;&
  asan) run_asan ;;
  tsan) run_tsan ;;
  fuzz) run_fuzz ;;
  *) sed -n '2,/^set/s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
