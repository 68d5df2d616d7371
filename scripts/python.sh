#!/usr/bin/env bash
# Usage: python.sh COMMAND ...
# Looks after the Python package in $VENV (.venv), which $PYTHON (python3) makes if it is not there.
#
#   configure BUILD      adds the module to a configured CMake build folder
#   install BUILD        builds it there, and installs it through the wheel that it leaves in BUILD/dist
#   peers                installs PyTorch, transformers, JAX and the formats' tools, which some tests need
#   stubs                rewrites python/griffin/_native.pyi from the installed module
#   test [ARGUMENT...]   checks that stub, and runs pytest
#   run ARGUMENT...      runs its Python
#   stage BUILD FOLDER   puts the package, less the program, and its tests in FOLDER/python-check
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
venv=$(realpath --canonicalize-missing "${VENV:-$root/.venv}")
readonly root venv python=$venv/bin/python stub=$root/python/griffin/_native.pyi

pip() { "$python" -m pip --quiet --disable-pip-version-check "$@"; }

prepare_venv() {
  local wanted=$root/python/requirements.txt installed=$venv/requirements.txt
  if cmp --quiet "$wanted" "$installed"; then return; fi
  "$root/scripts/install-packages.sh" python3-venv python3-dev
  [[ -x $python ]] || "${PYTHON:-python3}" -m venv "$venv"
  pip install --no-compile --requirement "$wanted"
  cp "$wanted" "$installed"
}

peers() {
  prepare_venv
  pip install --no-compile --requirement "$root/python/requirements-peers.txt"
  # The tests use only the packing code of these, which is plain Python. AutoGPTQ ended at 3.11.
  [[ -d $venv/packers ]] || pip install --no-compile --no-deps --target "$venv/packers" \
    --python-version 3.11 --only-binary :all: auto-gptq==0.7.1 autoawq==0.2.7.post3
  "$python" -c 'import gguf, jax, torch, transformers' # Or the tests would take them for missing.
}

configure() {
  prepare_venv
  # FindPython would keep the headers of the folder's last interpreter.
  cmake -S "$root" -B "$1" --log-level=WARNING -U '_Python_*' -DGRIFFIN_PYTHON=ON \
    "-DPython_EXECUTABLE=$python"
}

install() {
  configure "$1"
  cmake --build "$1" --target griffin_python
  rm -rf "$1/dist"
  pip wheel "$root" --no-deps --no-build-isolation --wheel-dir "$1/dist" \
    --config-settings cmake.source-dir=python/prebuilt \
    --config-settings "cmake.define.GRIFFIN_BUILD=$(realpath "$1")"
  pip install --no-deps --force-reinstall "$1"/dist/*.whl
  echo "Installed $(echo "$1"/dist/*.whl) in $venv"
}

write_stub() { "$python" -m nanobind.stubgen --quiet --module griffin._native --output-file "$1"; }

check_stub() {
  local fresh=$venv/_native.pyi
  write_stub "$fresh"
  diff --unified "$stub" "$fresh" && return
  echo "The stub is out of date. Run: scripts/python.sh stubs" >&2
  return 1
}

stage() {
  local folder=$2/python-check
  rm -rf "$folder"
  mkdir -p "$folder"
  tar -c --exclude=__pycache__ -C "$root" tests/python -C python griffin | tar -x -C "$folder"
  cp "$1/python/$(<"$1/python/module-name")" "$folder/griffin"
}

case ${1:-} in
  configure | install | peers | stage) "$@" ;;
  stubs) write_stub "$stub" ;;
  test) check_stub && cd "$root" && "$python" -m pytest --quiet "${@:2}" ;;
  run) prepare_venv && "$python" "${@:2}" ;;
  *) sed -n '2,/^set/s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
