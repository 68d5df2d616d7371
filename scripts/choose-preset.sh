#!/usr/bin/env bash
# Usage: choose-preset.sh auto|on|off
# Prints the CMake preset for that setting of CUDA.
set -euo pipefail

has_gpu() { [[ $(nvidia-smi --list-gpus 2>/dev/null) == GPU* ]]; }
has_toolkit() { PATH=$PATH:${CUDA_HOME:-}/bin:/usr/local/cuda/bin command -v nvcc >/dev/null; }

case ${1,,} in
  on) echo cuda ;;
  off) echo cpu ;;
  auto)
    if ! has_gpu; then
      echo cpu
    elif has_toolkit; then
      echo cuda
    else
      echo "There is a GPU but no CUDA toolkit (nvcc), so this build is for the CPU alone." >&2
      echo cpu
    fi
    ;;
  *) exit 2 ;;
esac
