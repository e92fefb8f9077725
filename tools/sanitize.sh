#!/usr/bin/env bash
# Runs the tests under AddressSanitizer and UBSan. Needs Linux, GCC and the package's dependencies.
#   bash tools/sanitize.sh           the quick tests
#   bash tools/sanitize.sh saltus    those in the files whose names match
# Set NOT_CRAN=true for the slow tests as well, which then take most of an hour.
set -euo pipefail
package=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir library

flags="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
# With the scope of every temporary tracked, GCC takes over 13 minutes on the IRT kernels alone.
flags+=" -fno-sanitize-address-use-after-scope"
printf 'CXX17 = g++ %s\nCXX17FLAGS = -O1 -g1 -w -D_GLIBCXX_ASSERTIONS\n' "$flags" >Makevars
R CMD build --no-build-vignettes "$package"
R_MAKEVARS_USER=$PWD/Makevars MAKEFLAGS=${MAKEFLAGS:--j2} R CMD INSTALL --no-test-load -l library saltus_*.tar.gz

# R itself is not instrumented, so the runtime is preloaded, and with it the C++ library whose
# exceptions it must intercept. R never frees some memory, and TBB is not instrumented either.
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
export LD_PRELOAD ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1
export RCPP_PARALLEL_BACKEND=tinythread R_LIBS=$PWD/library
Rscript -e '
  arguments <- commandArgs(trailingOnly = TRUE)
  testthat::test_dir(arguments[1], arguments[2],
    package = "saltus", load_package = "installed", reporter = "summary"
  )' "$package/tests/testthat" "${1:-.}"
