.PHONY: test-jax test-jax-oldest test-jax-newest

# The tests that run JAX, on the oldest release that we support and on the newest.
JAX_TESTS ?= $(shell grep -lE '^ *(import|from) (\w+, )*jax' tests/test_*.py)
JAX_PACKAGES_oldest := jax==0.8.0 flax==0.12.0
# No release of Flax imports with JAX 0.12.2.
JAX_PACKAGES_newest := jax!=0.12.2 flax
# The newest JAX needs a newer Python than Debian's, so by default it comes from conda-forge.
JAX_PYTHON_oldest ?= python3
JAX_PYTHON_newest ?= $(BUILD)/jax/conda/bin/python

$(BUILD)/jax/conda/bin/python:
	@command -v micromamba >/dev/null || \
		{ echo "Install micromamba, or set JAX_PYTHON_newest to a recent Python." >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(abspath $(BUILD))/jax/conda -c conda-forge python=3.13

test-jax: test-jax-oldest test-jax-newest

test-jax-newest: $(filter $(BUILD)/%,$(JAX_PYTHON_newest))

test-jax-oldest test-jax-newest: test-jax-%: build
	test -d $(BUILD)/jax/$* || $(JAX_PYTHON_$*) -m venv $(BUILD)/jax/$*
	$(BUILD)/jax/$*/bin/python -m pip install --quiet --disable-pip-version-check --upgrade \
		$(JAX_PACKAGES_$*) equinox ipykernel pytest hypothesis pandas polars pyarrow duckdb openpyxl psutil
	$(BUILD)/jax/$*/bin/python -c 'import jax; print("JAX", jax.__version__)'
	$(BUILD)/jax/$*/bin/python -m pytest $(JAX_TESTS)
