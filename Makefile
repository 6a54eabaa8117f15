# The front door. `make demo` and `make test` install what they need.
VENV ?= .venv
BUILD ?= build
JOBS ?= $(shell nproc)
PYTHON := $(abspath $(VENV))/bin/python
export ROOFTRACE_BUILD := $(abspath $(BUILD))/release
export PYTHONPATH := $(abspath python)$(if $(PYTHONPATH),:$(PYTHONPATH))
# Where the demo's tools and libraries go for a user without root.
export PATH := $(abspath $(VENV))/bin:$(PATH)
LOCAL := $(abspath $(BUILD))/local
export CMAKE_PREFIX_PATH := $(LOCAL)/usr$(if $(CMAKE_PREFIX_PATH),:$(CMAKE_PREFIX_PATH))

PIP_INSTALL = $(PYTHON) -m pip install --quiet --disable-pip-version-check
# The library and the command, without their tests.
BUILD_PRODUCT = cmake -S . -B $(BUILD)/release -G Ninja --log-level=NOTICE && \
	cmake --build $(BUILD)/release -j $(JOBS) --target product

C_FILES = $(shell find include src cli tests examples bench -name '*.[ch]')
PYTEST = $(PYTHON) -m pytest --numprocesses $(JOBS) --maxprocesses 4 --dist loadfile
FIXED_LAYOUT = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: build demo test test-c test-python test-quick test-sanitized test-threads lint format bench install clean

build:
	@scripts/need build
	@cmake -S . -B $(BUILD)/release -G Ninja -DRFT_TESTS=ON -DRFT_WERROR=$(if $(CI),ON,OFF) --log-level=WARNING
	@cmake --build $(BUILD)/release -j $(JOBS)

$(VENV)/ready: requirements-dev.txt
	@scripts/make_venv $(VENV)
	$(PIP_INSTALL) -r requirements-dev.txt
	@touch $@

$(VENV)/has-jax: requirements-dev.txt
	@scripts/make_venv $(VENV)
	$(PIP_INSTALL) --constraint requirements-dev.txt jax
	@touch $@

demo: $(VENV)/has-jax
	@scripts/need_for_demo $(PYTHON) $(LOCAL)
	@$(BUILD_PRODUCT)
	$(PYTHON) examples/demo.py

test: test-c test-python

test-c: build
	ctest --test-dir $(BUILD)/release --output-on-failure -j $(JOBS)

test-python: build $(VENV)/ready
	@scripts/need test
	$(PYTEST)

test-quick: build $(VENV)/ready
	$(PYTEST) -m "not slow"

# Python is not built with the sanitizers, so their library goes in first, and its leaks are let be.
# This build undoes gzip with zlib, so that both inflaters are tested.
# Left out are the tests that measure time or memory, and long ones that reach no further C code.
UNSANITIZED := docs page findings_programs tune_process distributed measuring cpu_traces limits \
	interruptions monitor_own install device cost_programs compat_datarax first_screen surface \
	monitor compat_monitors page_timeline run entry_points cost_targets gate sharded \
	profile callable analyze cost_functions compat_calibrax compat_jaxquantum
test-sanitized: $(VENV)/ready
	@scripts/need build
	@cmake -S . -B $(BUILD)/sanitized -G Ninja -DRFT_TESTS=ON -DRFT_WERROR=ON --log-level=WARNING \
		-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 -DRFT_SANITIZE=address,undefined,float-cast-overflow \
		-DRFT_ISAL=OFF
	@cmake --build $(BUILD)/sanitized -j $(JOBS)
	ctest --test-dir $(BUILD)/sanitized --output-on-failure -j $(JOBS)
	ROOFTRACE_BUILD=$(abspath $(BUILD))/sanitized ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$(cc -print-file-name=libasan.so) libstdc++.so.6" \
		$(PYTEST) $(UNSANITIZED:%=--ignore tests/test_%.py) -k "not is_not_held"

# Measuring the roofs starts a thread on each core. Address randomisation can defeat TSan's layout.
test-threads:
	@scripts/need build
	@cmake -S . -B $(BUILD)/threads -G Ninja -DRFT_TESTS=ON --log-level=WARNING \
		-DCMAKE_BUILD_TYPE=Debug -DRFT_SANITIZE=thread
	@cmake --build $(BUILD)/threads -j $(JOBS) --target test_jobs test_threads rooftrace_command
	$(FIXED_LAYOUT) $(BUILD)/threads/test_jobs
	$(FIXED_LAYOUT) $(BUILD)/threads/test_threads
	XDG_CACHE_HOME=$(abspath $(BUILD))/threads $(FIXED_LAYOUT) $(BUILD)/threads/rooftrace device --refresh >/dev/null

# At its usual depth, the analyser alone would take a third of the time that CI has.
TIDY_FLAGS := -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=25000
lint: build $(VENV)/ready
	@scripts/need lint
	$(PYTHON) scripts/check_layers.py
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	tsc --allowJs --checkJs --noEmit --noUnusedLocals --target es2022 src/write/page/*.js
	@echo clang-tidy && printf '%s\n' $(filter %.c,$(C_FILES)) | \
		xargs -P $(JOBS) -n 8 clang-tidy --quiet -p $(BUILD)/release $(TIDY_FLAGS:%=--extra-arg=%)

format: $(VENV)/ready
	@scripts/need lint
	@clang-format -i $(C_FILES)
	$(PYTHON) -m ruff check --fix-only --quiet
	$(PYTHON) -m ruff format --quiet

# `make bench ONLY=report` runs bench/bench_report.py alone.
bench bench-huge: PYTHONPATH := $(PYTHONPATH):$(abspath tests):$(abspath examples)
bench: build $(VENV)/ready
	@scripts/need bench
	$(PYTHON) bench/run.py $(ONLY)

# The loader's cache serves a program that is linked without pkg-config.
install:
	@scripts/need product
	@$(BUILD_PRODUCT)
	cmake --install $(BUILD)/release $(if $(PREFIX),--prefix $(PREFIX))
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || ldconfig || true

clean:
	rm -rf $(BUILD) dist

include $(wildcard make/*.mk)
