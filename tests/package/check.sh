#!/usr/bin/env bash
# Usage: check.sh installed|subdirectory|c|rust BUILD CUDA
# Builds and runs the examples from outside, against what BUILD has compiled. CUDA is its GRIFFIN_CUDA.
# The first two are the ways to build examples/cpp.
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

install_and_move() {
  cmake --install "$build" --prefix first >/dev/null
  mv first prefix
  if grep --recursive --include='*.cmake' --include='*.pc' -e "[\";:=]$root/" -e "$work" prefix/lib*; then
    die "the installed files name a folder that may not last"
  fi
  PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name griffin.pc)")
  export PKG_CONFIG_PATH
  libdir=$(pkg-config --variable=libdir griffin)
}

build_installed() {
  install_and_move
  if [[ -x $build/griffin ]]; then prefix/bin/griffin --version; fi
  # Each header alone, and with nothing of a third party's.
  find prefix/include -name '*.h' -exec "${CXX:-c++}" -std=c++20 -w -fsyntax-only -xc++ -Iprefix/include {} +
  if grep --recursive --perl-regexp '#include <(?!stddef.h|stdint.h).*[./].*>' prefix/include; then
    die "a header needs another library's"
  fi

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

expect_public_keys() {
  diff <("$@") - <<'EOF'
0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798
02c6047f9441ed7d6d3045406e95c07cd85c778e4b8cef3ca7abac09b95c709ee5
02f9308a019258c31049344f85f89d5229b531c845836f99b08601f113bce036f9
EOF
}

run_cpp() {
  expect_public_keys examples/public_keys
  diff <(examples/linear) - <<<'-2 12'
  [[ $(examples/generate "$work" 1 2>&1) == *config.json* ]] || die "generate did not miss its config.json"
}

check_c() {
  install_and_move
  local flags
  read -ra flags < <(pkg-config --cflags --libs griffin)
  cc -std=c99 -pedantic -Wall -Wextra -Werror "$root/examples/c/public_keys.c" -o public_keys \
    "${flags[@]}" "-Wl,-rpath,$libdir"
  rm "$libdir/libgriffin.so" # A program needs only the soname.
  expect_public_keys ./public_keys
  [[ $(./public_keys cuda:99 2>&1) == *'cuda:99 is not available'* ]] || die "a missing GPU went unreported"
}

# Usage: expect_verdict STATUS OUTPUT < FILE
expect_verdict() {
  local output status=0
  output=$(LD_LIBRARY_PATH=$libdir ./verify /dev/stdin 2>&1) || status=$?
  [[ $status == "$1" && $output == *"$2"* ]] || die "verify gave status $status and: $output"
}

check_rust() {
  command -v rustc || exit 77 # CTest reports a skip.
  install_and_move
  rustc --edition 2021 -D warnings "$root/examples/rust/verify.rs" -L "$libdir"
  local sample=$root/examples/rust/signatures.csv
  expect_verdict 0 '3 of 3 signatures are valid' <"$sample"
  sed '1s/^/\xef\xbb\xbf/; s/$/\r/' "$sample" | expect_verdict 0 '3 of 3'
  sed 's/,,/,00,/' "$sample" |
    expect_verdict 1 $'line 3: the signature does not match the key and the message\n2 of 3'
  sed '4s/.$//' "$sample" | expect_verdict 2 'line 4 is not'
  expect_verdict 2 'no signatures' </dev/null
}

case $way in
  installed | subdirectory) "build_$way"; run_cpp ;;
  c | rust) "check_$way" ;;
  *) die "'$way' is not installed, subdirectory, c or rust" ;;
esac
