PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv --quiet
KERNEL_SOURCES := $(wildcard cython/*/*.pyx cython/*/*.pxi cython/*/*.tp)

.PHONY: sanitize install demo test test-arm test-runtimes test-runtimes-quick lint docs bench lock

install: .venv/kernels

demo: install
	$(BIN)/sfumato demo

# A file's tests stay in one process, where they share its trained fixtures.
test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The kernel, fuzzy and detection tests on 64-bit ARM under qemu, and its maps against this machine's.
ARM_TESTS ?= tests/kernels tests/engine/formulas tests/engine/fuzzy tests/engine/detection \
	tests/plugins/fuzzy_systems tests/plugins/detectors/test_crisp.py tests/plugins/detectors/test_fuzzy.py \
	tests/engine/objects/test_finding_objects.py tests/engine/objects/test_measuring.py
test-arm: install
	tests/arm/build.sh build/arm
	$(BIN)/python tests/arm/maps.py save build/arm/maps.npz
	build/arm/root/usr/bin/python tests/arm/maps.py compare build/arm/maps.npz
	build/arm/root/usr/bin/python -m pytest $(ARM_TESTS)

# Exported files on other runtimes, which get environments of their own. The whole needs Node.js, Python 3.12
# for the converter, g++ and micromamba. More files: make test-runtimes MODELS=mine.onnx
RUNTIMES := build/runtimes
test-runtimes: install $(addprefix $(RUNTIMES)/,python/ready python/node_modules converter/ready cpp)
	$(BIN)/python tests/runtimes/matrix.py $(RUNTIMES) $(MODELS)
	ONNXRUNTIME_ROOT=$(abspath $(RUNTIMES)/cpp) $(BIN)/pytest tests/engine/training/test_embedding_examples.py

test-runtimes-quick: install $(RUNTIMES)/python/ready
	$(BIN)/python tests/runtimes/matrix.py $(RUNTIMES) --quick

# Without dependencies, which leaves out OpenVINO's usage reports.
$(RUNTIMES)/python/ready: | $(BIN)/uv
	$(UV) --no-config venv --clear --python $(BIN)/python $(@D)
	$(UV) --no-config pip install --python $(@D)/bin/python --no-deps numpy openvino tract 'opencv-python-headless>=5'
	touch $@

$(RUNTIMES)/python/node_modules: | $(RUNTIMES)/python/ready
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund onnxruntime-web

CONVERTER_PYTHON ?= python3.12
$(RUNTIMES)/converter/ready: pyproject.toml | $(BIN)/uv
	$(UV) --no-config venv --clear --python $(CONVERTER_PYTHON) $(@D)
	$(UV) --no-config pip install --python $(@D)/bin/python -r pyproject.toml --extra tflite
	touch $@

$(RUNTIMES)/cpp:
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge 'onnxruntime-cpp=*=*cpu'

lint: install node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	npm run --silent lint

# Only the checks of the designer's page need Node.js.
node_modules/.package-lock.json: package-lock.json
	npm ci --silent --no-audit --no-fund --ignore-scripts

docs: install
	$(BIN)/python docs/site/build.py build/manual

# The kernels' tests under AddressSanitizer, with GCC on Linux.
SANITIZED := build/sanitized
KERNEL_TESTS ?= tests/kernels tests/engine/detection tests/engine/evaluation tests/engine/formulas \
	tests/engine/objects tests/plugins/detectors tests/plugins/optimizers tests/plugins/steps
sanitize: install
	CFLAGS=-fsanitize=address LDFLAGS=-fsanitize=address $(BIN)/python setup.py --quiet \
		build --build-base $(SANITIZED) --build-lib $(SANITIZED)/lib
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 PYTHONPATH=$(SANITIZED)/lib $(BIN)/pytest --capture=sys $(KERNEL_TESTS)

# One benchmark: make bench ONLY=detectors
bench: install
	PYTHONPATH=tests $(BIN)/python -m benchmarks $(ONLY)

lock: $(BIN)/uv
	$(UV) pip compile pyproject.toml --extra all --group dev --group docs --group peers --universal \
		--python-version 3.11 --no-header --no-annotate -o requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/dependencies: requirements.lock | $(BIN)/uv
	@echo "Installing dependencies into .venv"
	$(UV) pip install --python $(BIN)/python --no-deps -r requirements.lock
	touch $@

.venv/installed: .venv/dependencies pyproject.toml setup.py
	@echo "Compiling the kernels"
	$(UV) pip install --python $(BIN)/python --no-deps --no-build-isolation --no-compile-bytecode \
		--reinstall-package sfumato -e .
	touch $@ .venv/kernels

# After an edit, only the kernels that changed are compiled again.
.venv/kernels: $(KERNEL_SOURCES) | .venv/installed
	@test -z "$$(find $^ -newer $@)" || $(BIN)/python setup.py --quiet build_ext --inplace
	@touch $@
