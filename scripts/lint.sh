#!/usr/bin/env bash
# Usage: lint.sh cpu|cuda
# Runs every linter, and fails if any of them found something. The preset, which must be
# configured, decides which host files clang-tidy sees: cuda adds those that call CUDA.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

preset=$1
readonly python_tools=(ruff==0.14.0 mypy==1.18.2)

# Files under version control, and new ones that are not ignored.
sources() {
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    if [[ -f $file ]]; then echo "$file"; fi
  done
}

lint_format() { sources '*.h' '*.c' '*.cpp' '*.cu' '*.cuh' | xargs clang-format --dry-run --Werror; }

lint_shell() { sources '*.sh' .ci/run | xargs shellcheck; }

lint_python() {
  [[ -n $(sources '*.py') ]] || return 0
  local tools=build/python-linters
  scripts/install-packages.sh python3-venv &&
    python3 -m venv $tools &&
    $tools/bin/pip install --quiet --disable-pip-version-check "${python_tools[@]}" &&
    sources '*.py' | xargs $tools/bin/ruff check &&
    sources '*.py' | xargs $tools/bin/ruff format --check &&
    sources '*.py' ':!tests' | xargs --no-run-if-empty $tools/bin/mypy
}

# What the C++ compiler is given in a build folder: clang-tidy cannot read CUDA 13's device code.
host_units() {
  sed -n 's/^ *"file": "\(.*\.c\(pp\|xx\)\)",\?$/\1/p' "$1/compile_commands.json" | while read -r unit; do
    if [[ $unit == */Unity/* ]]; then
      # The analyser follows a unit into the sources that it includes only under this name.
      ln -sf "$unit" "${unit%/*}/UnifiedSource.cxx"
      unit=${unit%/*}/UnifiedSource.cxx
    fi
    echo "$unit"
  done
  echo "$PWD/src/core/no_gpu.cpp" # The one file that a CUDA build leaves out.
}

lint_cpp() {
  local database=build/$preset tidy=(clang-tidy)
  # This version passes over system headers, which saves over a third. It borrows GCC's omp.h.
  if apt-cache show clang-tidy-22 &>/dev/null && scripts/install-packages.sh clang-tidy-22; then
    install -D "$(g++ -print-file-name=include/omp.h)" build/openmp/omp.h
    tidy=(clang-tidy-22 "--extra-arg=-idirafter$PWD/build/openmp")
  fi
  cp tests/.clang-tidy "$database/tests" # For the tests' units, which lie there.
  host_units "$database" | sort -ru |
    xargs --delimiter='\n' --max-args=1 --max-procs="$(nproc)" "${tidy[@]}" --quiet -p "$database" 2>&1 |
    sed '/^[0-9]* warnings\? generated\.$/d'
}

status=0

# Usage: report NAME EXIT_STATUS
report() {
  local outcome=passed
  if (($2 != 0)); then outcome=FAILED status=1; fi
  echo "lint $1: $outcome in $SECONDS s"
  SECONDS=0
}

lint_format; report format $?
python3 scripts/check_includes.py; report includes $?
lint_shell; report shell $?
lint_python; report python $?
lint_cpp; report c++ $?
exit $status
