#!/usr/bin/env bash
# Usage: reuse-object.sh BUILD COMPILER ARGUMENT...
# A compiler launcher that takes Griffin's objects from BUILD, where they are already compiled.
# Griffin is the project that is being built, or its subdirectory griffin.
set -euo pipefail

build=$1
shift
for argument; do
  if [[ $argument == *.o && -f $build/${argument#griffin/} ]]; then
    exec cp "$build/${argument#griffin/}" "$argument"
  fi
done
exec "$@"
