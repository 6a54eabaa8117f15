# Builds for systems other than this one, with Zig's C compiler.
.PHONY: wheel test-wheel macos

ARCH := $(shell uname -m)
CROSS := $(abspath $(BUILD))/cross
# The shell finds it, since the virtual environment may not be there when this is read.
ZIG_CC = ZIG="$$($(PYTHON) -c 'import ziglang; print(ziglang.__path__[0])')/zig" \
	ZIG_GLOBAL_CACHE_DIR=$(CROSS)/zig ZIG_LOCAL_CACHE_DIR=$(CROSS)/zig CC=$(abspath scripts/zig_cc)
FOR_MANYLINUX = $(ZIG_CC) ZIG_TARGET=$(ARCH)-linux-gnu.2.28
FOR_MACOS = $(ZIG_CC) ZIG_TARGET=aarch64-macos

$(CROSS)/manylinux/ready: scripts/wheel_libraries | $(VENV)/ready
	@scripts/need product nasm
	$(FOR_MANYLINUX) scripts/wheel_libraries $(@D)
	@touch $@

# auditwheel copies nothing in. It checks what the wheel needs, and only then gives it the tag.
wheel: $(CROSS)/manylinux/ready $(VENV)/ready
	rm -rf dist $(CROSS)/wheel
	$(FOR_MANYLINUX) $(PYTHON) -m pip wheel --quiet --disable-pip-version-check --no-deps \
		--wheel-dir $(CROSS)/wheel -C build-dir=$(CROSS)/wheel-build \
		-C cmake.define.RFT_BUNDLED=$(CROSS)/manylinux .
	$(PYTHON) -m auditwheel repair --plat manylinux_2_28_$(ARCH) --only-plat --wheel-dir dist \
		$(CROSS)/wheel/*.whl

test-wheel: wheel
	scripts/check_wheel $(PYTHON) dist/*.whl

# This shows that all compiles and links. Nothing is run, so nothing is optimised.
macos: $(VENV)/ready
	@scripts/need product
	@scripts/macos_libraries $(CROSS)/macos
	@$(FOR_MACOS) cmake -S . -B $(CROSS)/macos-build -G Ninja --log-level=WARNING \
		-DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_PREFIX_PATH=$(CROSS)/macos -DRFT_XLSX=OFF -DRFT_ISAL=OFF \
		-DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="-O0 -g0 -fno-sanitize=undefined" \
		-DCMAKE_INSTALL_NAME_TOOL=false
	@$(FOR_MACOS) cmake --build $(CROSS)/macos-build -j $(JOBS) -- -k 0
