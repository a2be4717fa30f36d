# The everyday commands, over CMake. Each installs what it is missing; docs/development.md describes them.
PREFIX ?= /usr/local
WERROR ?= OFF
JOBS ?= $(shell nproc)

BUILD = cmake --build build --parallel $(JOBS) --target
PYTHON = .deps/venv/bin/python
PYTEST = $(PYTHON) -m pytest
MAKEFLAGS += --no-print-directory

.PHONY: all configure demo test test-packages test-cluster test-aarch64 test-cpython
.PHONY: score sanitize lint format bench install dist clean

all: configure
	$(BUILD) gpuwhy preload

configure:
	@scripts/install-deps build
	@test -f build/compile_commands.json || cmake -S . -B build -DGPUWHY_TESTS=ON -DGPUWHY_WERROR=$(WERROR)

demo: all
	@examples/demo

test: configure
	@scripts/install-deps test
	$(BUILD) all
	cd build && ctest --output-on-failure --parallel $(JOBS) --timeout 300
	$(PYTEST) -n 4 -m 'not alone'
	$(PYTEST) -m alone

test-packages: all dist
	@scripts/install-deps packages
	$(PYTEST) -n 4 -m '$(ONLY)' tests/packages

test-cluster: dist
	@scripts/install-deps cluster
	$(PYTEST) -n 2 -m '$(ONLY)' tests/cluster

test-aarch64:
	@scripts/install-deps build aarch64
	scripts/test-aarch64

test-cpython: all
	@scripts/install-deps cpython
	python3 tests/cpython/compare.py
	python3 tests/cpython/compare.py --python .deps/python-3.15/bin/python --borrow-tests --keep build/cpython-3.15 \
		test_subprocess test_signal test_os test_mmap

score: all
	@scripts/install-deps score
	python3 tests/corpus/score.py --python .deps/python-score/bin/python $(if $(filter-out 0,$(LONG)),--long) $(ARGS)

sanitize: all
	@scripts/install-deps sanitize
	scripts/sanitize

lint: configure
	@scripts/install-deps lint
	scripts/lint

format:
	@scripts/install-deps lint
	scripts/lint --fix

bench: all
	python3 bench/run.py

install: all
	DESTDIR='$(DESTDIR)' cmake --install build --prefix '$(PREFIX)'

dist:
	@scripts/install-deps dist
	$(PYTHON) packaging/dist.py $(ARCH)

clean:
	rm -rf build build-* dist
