# A front for CMake and the scripts in tools/. docs/development.md describes the targets.

VENV := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/wick/venv
ifdef PYTHON
python_packages := @:
else
PYTHON := $(VENV)/bin/python
python_packages := @tools/python_packages.sh "$(VENV)"
endif

# nproc would obey OMP_NUM_THREADS, which is about something else.
JOBS ?= $(shell env -u OMP_NUM_THREADS nproc)
export JOBS
# Options for each configuration, such as -DWICK_WERROR=ON.
export CMAKE_OPTIONS

ctest := ctest --output-on-failure --no-tests=error --parallel $(JOBS) --test-dir
# GCC's ThreadSanitizer cannot start under the wide address randomization of newer kernels.
fixed_addresses = $(shell setarch -R true 2>/dev/null && echo setarch -R)
system_packages := @tools/system_packages.sh

.PHONY: all dist python install package demo check test conformance test-wheel test-packaging test-pretrained
.PHONY: test-huge test-aarch64 test-avx512 sanitize fuzz lint format bench clean
.PHONY: test-random sanitize-threads coverage record-api
# The targets share build/, and each is parallel in itself.
.NOTPARALLEL:

all:
	@tools/build.sh build wick

dist:
	$(system_packages) build mpi
	@tools/build.sh build -DWICK_MPI=ON wick wick_dist

python:
	$(system_packages) build python
	@tools/build.sh build wick_python

install:
	@tools/build.sh build wick_installable
	cmake --install build $(if $(PREFIX),--prefix "$(PREFIX)")

package:
	$(system_packages) build mpi package
	@tools/build.sh build -DWICK_MPI=ON wick_installable
	rm -f build/wick_*.deb build/wick-dist_*.deb
	cd build && cpack

demo:
	$(system_packages) build
	@tools/build.sh build classify_digits
	build/examples/classify_digits examples/digits/digits.pt2 examples/digits/held_out.txt

check:
	$(system_packages) build test mpi
	@tools/build.sh build -DWICK_TESTS=ON all
	$(ctest) build $(CTEST_ARGS)

test: python check
	$(system_packages) examples
	$(python_packages) tests/requirements.txt
	$(PYTHON) -m pytest --numprocesses $(JOBS) $(ARGS)

conformance: python
	$(python_packages) tests/requirements.txt
	PYTHONPATH=build/python:tests $(PYTHON) -m conformance $(ARGS)

test-random: python
	$(python_packages) tests/requirements.txt
	PYTHONPATH=build/python:tests $(PYTHON) -m random_programs $(ARGS)

test-wheel:
	$(system_packages) build python
	@tools/test_wheel.sh

test-packaging: package
	@tools/test_packaging.sh build/wick_*.deb

test-pretrained:
	$(system_packages) build python speech text
	$(python_packages) tests/requirements.txt
	@tools/build.sh build wick wick_python generate
	$(PYTHON) -m pytest tests/pretrained -rP --show-capture=stdout $(ARGS)

test-huge:
	$(system_packages) build test mpi
	@tools/build.sh build -DWICK_TESTS=ON huge_collectives
	tools/local_mpi.sh mpirun -n 2 build/tests/huge_collectives

test-aarch64:
	@tools/test_aarch64.sh build-aarch64

test-avx512:
	$(system_packages) build test
	@tools/build.sh build-avx512 -DWICK_TESTS=ON -DWICK_EMULATE_AVX512=ON wick kernel_tests
	$(ctest) build-avx512 --label-regex kernels $(CTEST_ARGS)
	build-avx512/wick opcheck --checks isa

sanitize:
	$(system_packages) build test mpi
	@tools/build.sh build-sanitize -DWICK_TESTS=ON -DWICK_SANITIZE=address,undefined \
	  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG="-O1 -g1" all
	$(ctest) build-sanitize $(CTEST_ARGS)

fuzz:
	$(system_packages) build fuzz python
	@CC=clang tools/build.sh build-fuzz -DWICK_FUZZ=ON -DWICK_SANITIZE=address,undefined \
	  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG="-O1 -gline-tables-only" wick_fuzz
	python3 tests/fuzz/run.py --program build-fuzz/tests/fuzz/wick_fuzz --folder build-fuzz/work \
	  --jobs $(JOBS) $(ARGS)

sanitize-threads:
	$(system_packages) build test
	@tools/build.sh build-threads -DWICK_TESTS=ON -DWICK_SANITIZE=thread \
	  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG="-Og -g1" thread_tests
	$(fixed_addresses) $(ctest) build-threads --label-regex threads $(CTEST_ARGS)

coverage:
	$(system_packages) build test mpi python coverage
	$(python_packages) tests/requirements.txt
	@tools/coverage.sh build-coverage "$(PYTHON)"

lint:
	$(system_packages) build test mpi lint python
	$(python_packages) tools/requirements.txt
	@tools/build.sh build -DWICK_TESTS=ON wick_ops_header
	@$(PYTHON) tools/lint.py --jobs $(JOBS) $(ARGS)

record-api:
	$(system_packages) build mpi python
	$(python_packages) tests/requirements.txt
	@tools/build.sh build -DWICK_MPI=ON wick_installable wick_python
	$(PYTHON) tools/api_record.py --update

format:
	$(system_packages) lint python
	$(python_packages) tools/requirements.txt
	@$(PYTHON) tools/lint.py --fix clang-format ruff

bench:
	$(system_packages) build bench mpi python text
	$(python_packages) tests/requirements.txt bench/requirements.txt
	@tools/build.sh build -DWICK_MPI=ON wick wick_shared wick_python bench_limits bench_planning \
	  bench_scaling
	$(PYTHON) -m bench $(ARGS)

clean:
	rm -rf build build-fuzz build-sanitize build-threads build-coverage build-aarch64 build-avx512
	rm -rf .mypy_cache .pytest_cache .ruff_cache
