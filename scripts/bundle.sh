#!/usr/bin/env bash
# Usage: bundle.sh [--from BUILD] [--to FOLDER] [--archive FILE.tar.xz] [--host HOST [STEP...]]
# Puts the programs of a CUDA build (build/cuda) in a folder (build/bundle) that runs on a machine
# with only a driver, such as Ubuntu 24.04. With --archive, packs the folder as well. With --host,
# copies it there over ssh, runs gpu-check.sh with the STEPs, and removes it again. In place of STEPs,
# baseline, perf-check or release-check runs that command of bench/perf with the arguments after it.
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
build=$root/build/cuda
bundle=$root/build/bundle
archive=
host=

die() {
  echo "bundle: $*" >&2
  exit 2
}

while [[ ${1:-} == -* ]]; do
  (($# >= 2)) || die "$1 needs a value"
  case $1 in
    --from) build=$2 ;;
    --to) bundle=$2 ;;
    --archive) archive=$2 ;;
    --host) host=$2 ;;
    *) die "there is no option $1" ;;
  esac
  shift 2
done
[[ -n $host || $# == 0 ]] || die "steps need --host. Here, run $bundle/gpu-check.sh $*"
[[ -x $build/griffin ]] || die "$build/griffin is missing. Build it with: make bundle"

# The C and C++ run-time libraries come from the target, whose driver depends on its own.
libraries_to_carry() {
  ldd "$@" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|gomp|cu[a-zA-Z]*)\.so/ { print $3 }' |
    sort -u
}

make_bundle() {
  if [[ -e $bundle && ! (-e $bundle/gpu-check.sh && -d $bundle/lib) && -n $(ls -A "$bundle") ]]; then
    die "$bundle holds something other than a bundle, so it is not replaced"
  fi
  rm -rf "$bundle"
  mkdir -p "$bundle/lib" "$bundle/docs/perf-baseline"
  cp "$root/scripts/gpu-check.sh" "$bundle"
  shopt -s nullglob
  (
    cd "$root"
    cp --parents bench/{.,perf,peers}/*.py docs/perf-baseline/*.csv "$bundle"
    python3 -c 'from bench.perf.report import current_commit; print(current_commit())'
  ) >"$bundle/COMMIT"
  local programs=("$build"/griffin "$build"/griffin_dem[o] "$build"/*_tests) program
  for program in "${programs[@]}"; do strip -o "$bundle/${program##*/}" "$program"; done
  # It takes the other machine's MPI, so that library is not carried.
  if [[ -e $build/griffin-mpi.so ]]; then cp "$build/griffin-mpi.so" "$bundle"; fi
  local modules=("$build"/python/_native.*.so)
  if ((${#modules[@]} > 0)); then "$root/scripts/python.sh" stage "$build" "$bundle"; fi
  libraries_to_carry "${programs[@]}" | xargs --no-run-if-empty cp --dereference -t "$bundle/lib"
  echo "Made $bundle ($(du -sh "$bundle" | cut -f1))"
}

# The programs hold the same kernels, which a dictionary as long as the bundle stores once.
make_archive() {
  tar -c -C "$bundle/.." "$(basename "$bundle")" | xz --lzma2=preset=1,dict=128MiB >"$archive"
  echo "Made $archive ($(du -h "$archive" | cut -f1))"
}

# Usage: fetch_baseline REMOTE_BUNDLE STATUS
# The records come back even if they were refused as the baseline.
fetch_baseline() {
  mkdir -p "$root/build"
  scp -qr -- "$host:$1/build/perf" "$root/build" || return
  (($2 == 0)) || return 0
  scp -qr -- "$host:$1/docs/perf-baseline" "$root/docs" && (cd "$root" && python3 -m bench.perf page)
}

run_on_host() {
  local remote status=0
  remote=$(ssh -- "$host" mktemp -d /tmp/griffin.XXXXXX | tail -n 1)
  [[ $remote =~ ^/tmp/griffin\.[[:alnum:]]+$ ]] || die "could not make a folder on $host"
  local command=(env "SUITES=${SUITES:-}" "BENCHMARKS=${BENCHMARKS:-}" "JOBS=${JOBS:-}"
    bash "$remote/bundle/gpu-check.sh" "$@")
  if [[ ${1:-} == @(baseline|perf-check|release-check) ]]; then
    command=(env --chdir="$remote/bundle" python3 -m bench.perf "$@")
  fi
  scp -Cqpr -- "$(realpath "$bundle")" "$host:$remote/bundle" &&
    ssh -- "$host" "${command[*]@Q}" || status=$?
  if [[ ${1:-} == baseline ]]; then fetch_baseline "$remote/bundle" $status || status=$?; fi
  ssh -- "$host" rm -rf "$remote"
  return $status
}

make_bundle
if [[ -n $archive ]]; then make_archive; fi
if [[ -n $host ]]; then run_on_host "$@"; fi
