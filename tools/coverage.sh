#!/bin/sh
# Usage: coverage.sh FOLDER PYTHON
# Builds with gcov's counters, runs the tests, and reports the lines of src/ that they reach.
# $CTEST_ARGS and $ARGS choose among the C and the Python tests. $ALSO is one more command to count,
# which finds the program in $WICK and the package on $PYTHONPATH.
set -eu
folder=$1 python=$2 jobs=${JOBS:-$(nproc)} status=0

tools/build.sh "$folder" -DWICK_TESTS=ON -DCMAKE_BUILD_TYPE=Debug \
  -DCMAKE_C_FLAGS_DEBUG="-Og --coverage" ${TARGETS:-all}
find "$folder" -name '*.gcda' -delete
export WICK="$PWD/$folder/wick" PYTHONPATH="$PWD/$folder/python:$PWD/tests"

ctest --output-on-failure --parallel "$jobs" --test-dir "$folder" ${CTEST_ARGS:-} || status=1
# A limit on the size of files would cut the counters' own files short.
"$python" -m pytest --numprocesses "$jobs" -k 'not a_write_with_no_room' \
  -o pythonpath=". $folder/python examples tests tests/parity" \
  ${ARGS:-tests/parity tests/python tests/conformance tests/random_programs} || status=1
sh -c "${ALSO:-}" || status=1

# Threads race on the counters, which can leave one negative. gcovr cannot merge the builds of a
# kernel file, whose functions lie on different lines, so only AVX2's or NEON's is counted.
mkdir -p "$folder/report"
gcovr -j "$jobs" --root . --filter src/ --gcov-ignore-parse-errors --object-directory "$folder" \
  --exclude-directories '.*wick_kernels_(scalar|avx512|.*_dot).*' \
  --sort-uncovered --txt "$folder/report/lines.txt" --html-details "$folder/report/index.html" \
  --print-summary "$folder" | grep '^lines'
echo "By file: $folder/report/lines.txt and $folder/report/index.html"
exit $status
