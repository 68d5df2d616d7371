#!/usr/bin/env bash
# Usage: check.sh installed|subdirectory BUILD CUDA
# Builds and runs examples/cpp from outside, against what BUILD has compiled. CUDA is its GRIFFIN_CUDA.
set -euo pipefail

here=$(realpath "$(dirname "$0")")
root=$(realpath "$here/../..")
way=$1 build=$(realpath "$2") cuda=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

die() {
  echo "check: $*" >&2
  exit 1
}

build_installed() {
  cmake --install "$build" --prefix first >/dev/null
  mv first prefix
  if grep --recursive --include='*.cmake' -e "[\";:]$root/" -e "$work" prefix/lib*; then
    die "the installed files name a folder that may not last"
  fi
  if [[ -x $build/griffin ]]; then prefix/bin/griffin --version; fi
  # Each header alone, and with nothing of a third party's.
  find prefix/include -name '*.h' -exec "${CXX:-c++}" -std=c++20 -w -fsyntax-only -xc++ -Iprefix/include {} +
  if grep --recursive '#include <.*[./].*>' prefix/include; then die "a header needs another library's"; fi

  cp --recursive "$root/examples/cpp" source
  cmake -G Ninja -S source -B examples "-DCMAKE_PREFIX_PATH=$work/prefix"
  cmake --build examples
}

build_subdirectory() {
  local launcher="$here/reuse-object.sh;$build"
  cmake -G Ninja -S "$here/parent" -B . "-DGRIFFIN_CUDA=$cuda" --no-warn-unused-cli \
    "-DCMAKE_CXX_COMPILER_LAUNCHER=$launcher" "-DCMAKE_CUDA_COMPILER_LAUNCHER=$launcher"
  cmake --build . | tail -n 20
  cmake --install . --prefix prefix
  [[ ! -e griffin/griffin && ! -e prefix ]] || die "the parent built or installed more than the libraries"
}

case $way in
  installed) build_installed ;;
  subdirectory) build_subdirectory ;;
  *) die "'$way' is neither installed nor subdirectory" ;;
esac

diff <(examples/public_keys) - <<'EOF'
0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798
02c6047f9441ed7d6d3045406e95c07cd85c778e4b8cef3ca7abac09b95c709ee5
02f9308a019258c31049344f85f89d5229b531c845836f99b08601f113bce036f9
EOF
diff <(examples/linear) - <<<'-2 12'
[[ $(examples/generate "$work" 1 2>&1) == *config.json* ]] || die "generate did not miss its config.json"
