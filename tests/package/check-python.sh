#!/usr/bin/env bash
# Usage: check-python.sh sdist|git BUILD CUDA PYTHON
# Installs the Python package that way, outside the checkout, and runs the README's examples there.
# The sdist's wheel is installed too.
# pip configures and links from the packed sources, but takes the objects that BUILD has compiled.
set -euo pipefail

here=$(realpath "$(dirname "$0")")
root=$(realpath "$here/../..")
way=$1 build=$(realpath "$2") cuda=$3 python=$4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

die() {
  echo "check-python: $*" >&2
  exit 1
}

# Usage: pip COMMAND ARGUMENT...
pip() {
  local launcher="$here/reuse-object.sh;$build"
  GRIFFIN_CUDA=$cuda CMAKE_CXX_COMPILER_LAUNCHER=$launcher CMAKE_CUDA_COMPILER_LAUNCHER=$launcher \
    "$python" -m pip --quiet --disable-pip-version-check "$@" \
    --cache-dir cache --no-deps --no-index --no-build-isolation --check-build-dependencies
}

# The project's files that a compiler has read for BUILD, from the root.
compiled_files() {
  cd "$build"
  ninja -t deps | sed -n '/site-packages/d; s/^    //p' | sort -u |
    xargs --delimiter='\n' realpath --quiet --canonicalize-existing --relative-base="$root" |
    grep --invert-match -e '^/' -e "^${build#"$root"/}/"
}

# Usage: check_complete FOLDER
# No compiler reads the packed sources, so this shows that they would serve one.
check_complete() {
  local file files
  mapfile -t files < <(compiled_files)
  ((${#files[@]} > 0)) || die "the build folder names no sources"
  for file in "${files[@]}"; do cmp "$root/$file" "$1/$file" || die "$file was not packed"; done
}

make_sdist() {
  (cd "$root" && "$python" -c "from scikit_build_core.build import build_sdist; build_sdist('$work')")
  tar -xf griffin_kernels-*.tar.gz
  check_complete griffin_kernels-*/
}

# A commit of the working tree, which may have changes of its own.
make_repository() {
  git init --quiet repository
  git -C "$root" --git-dir="$work/repository/.git" --work-tree=. add --all
  git -C repository -c user.name=test -c user.email= commit --quiet --no-gpg-sign --message=Test
  git -C repository reset --quiet --hard
  check_complete repository
}

# Usage: install_and_run SOURCE [OPTION]
install_and_run() {
  rm -rf site
  pip install --target site "$1"
  local -x PYTHONPATH=$work/site
  "$python" "$here/run_readme.py" "$work/site" "${@:2}"
  [[ $(site/bin/griffin pubkeys "$root/examples/private-keys.txt") == 0279be667ef9dcbb* ]] ||
    die "the program gave wrong keys"
}

check_sdist() {
  make_sdist
  local sdist=("$work"/griffin_kernels-*.tar.gz)
  install_and_run "griffin-kernels @ file://${sdist[0]}"
  pip wheel "griffin-kernels @ file://${sdist[0]}" # Given its name, pip takes the wheel from its cache.
  local tag=cp312-abi3
  if "$python" -c 'import sys; sys.exit(sys.version_info >= (3, 12))'; then tag=cp311-cp311; fi
  install_and_run griffin_kernels-*-$tag-linux_*.whl --all
}

case $way in
  sdist) check_sdist ;;
  git) make_repository; install_and_run "git+file://$work/repository" ;;
  *) die "'$way' is neither sdist nor git" ;;
esac
