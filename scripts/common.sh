# What the scripts share: finding the checkout, installing what is missing, and building. Source it from bash.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${ONEPASS_BUILD_DIR:-$root/build}")

# The Debian package behind each program or header that the scripts may ask for.
declare -A package_of=(
  [c++]=g++ [cc]=gcc [cmake]=cmake [make]=make [ninja]=ninja-build [git]=git
  [clang-format]=clang-format [clang-tidy]=clang-tidy [ccache]=ccache [pkg-config]=pkg-config
  [absl/base/config.h]=libabsl-dev [xxhash.h]=libxxhash-dev [oneapi/tbb.h]=libtbb-dev
  [doctest/doctest.h]=doctest-dev [nlohmann/json.hpp]=nlohmann-json3-dev
  [ensurepip.py]=python3-venv [Python.h]=python3-dev
)

have() {
  case $1 in
    ensurepip.py) python3 -c 'import ensurepip' ;;
    Python.h) [[ -f $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ;;
    *.h | *.hpp) printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CXX:-c++}" -E -x c++ - ;;
    *) command -v "$1" ;;
  esac &>/dev/null
}

# Installs those of the arguments, keys of package_of, that this machine lacks.
need() {
  local thing missing=() as_root=()
  for thing in "$@"; do have "$thing" || missing+=("${package_of[$thing]}"); done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  if ! have apt-get || ! have "${as_root[0]:-env}"; then
    echo "Install these Debian packages, or your system's equivalents, and try again: ${missing[*]}" >&2
    return 1
  fi
  echo "Installing ${missing[*]}" >&2
  # One broken source of packages fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# Creates the build folder $1 with the CMake options that follow. One that exists keeps its own.
configure() {
  local folder=$1
  shift
  need c++ cc cmake ninja absl/base/config.h xxhash.h oneapi/tbb.h doctest/doctest.h nlohmann/json.hpp
  [[ -f $folder/build.ninja || -f $folder/Makefile ]] ||
    cmake -S "$root" -B "$folder" -G Ninja -DCMAKE_UNITY_BUILD=ON --log-level=WARNING "$@" >&2
}

# Builds the given targets and what they need.
build_targets() {
  configure "$build"
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" >&2
}

# Sets PYTHON, unless it is set, to an interpreter in build-python/ with PyTorch and what the tests and linters need.
find_python() {
  [[ -z ${PYTHON:-} ]] || return 0
  local tools=$root/build-python packages=(numpy pytest expecttest transformers auditwheel patchelf mypy ruff 'nanobind>=3.1,<4')
  PYTHON=$tools/bin/python
  (
    flock 9 # Another script may be installing it right now.
    "$PYTHON" -c 'import auditwheel, expecttest, mypy, nanobind, pytest, ruff, torch, transformers' 2>/dev/null && exit
    echo "Installing Python and PyTorch in $tools"
    if have micromamba; then
      # PyPI's PyTorch for Linux brings gigabytes of CUDA libraries.
      [[ -x $PYTHON ]] || micromamba create -qy -p "$tools" -c conda-forge python=3.12 pip 'pytorch=*=cpu_generic*' || exit
    else
      need ensurepip.py Python.h && python3 -m venv "$tools" || exit
      packages+=(torch)
    fi
    "$PYTHON" -m pip install -q "${packages[@]}"
  ) 9<"$root" >&2
}
