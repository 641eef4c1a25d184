PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/bin
READY := $(VENV)/ready
PYTEST := $(BIN)/python -m pytest --numprocesses auto --dist worksteal

.PHONY: demo test test-wide lint bench lock nightly clean

demo: $(READY)
	@$(BIN)/python examples/demo.py

test: $(READY)
	$(PYTEST) -m "not wide"

test-wide: test-large test-tensorflow-2.15.1 test-tensorflow-2.18.1 test-conda-2.19 \
	test-python-3.10 test-python-3.15

# These often wait for a download, so there is one more worker than there are cores.
test-large: $(READY)
	$(PYTEST) -m wide --numprocesses $$(($$(getconf _NPROCESSORS_ONLN) + 1))

test-tensorflow-%: $(READY)
	$(PYTEST) -m "tensorflow and not wide" --tensorflow tensorflow-cpu==$*

test-conda-%: $(READY)
	$(PYTEST) -m "tensorflow and not wide" --tensorflow conda:$* tests/loader tests/doctor

# The tests that need no TensorFlow, under another interpreter. The oldest Python also gets the
# oldest version that pyproject.toml allows of each dependency.
PINS := requirements_lock.txt
test-python-3.10: PINS := .venv-3.10/oldest.txt
test-python-%: $(READY)
	$(BIN)/uv venv --quiet --clear --python "$$($(BIN)/python -m tests.support.environments $*)" .venv-$*
	printf 'tensorflow\ntensorflow-cpu\nnumpy\neditwheel\n' > .venv-$*/excludes.txt
	$(BIN)/uv pip compile --quiet --python .venv-$* --resolution lowest-direct --extra release \
		--output-file .venv-$*/oldest.txt pyproject.toml >/dev/null
	$(BIN)/uv pip install --quiet --compile-bytecode --only-binary :all: --python .venv-$* \
		--excludes .venv-$*/excludes.txt --constraints $(PINS) \
		--requirements requirements.in --editable ".[release]"
	.venv-$*/bin/python -m pytest --numprocesses auto --dist worksteal -m "not tensorflow and not wide"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/tfplug lock --check

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

lock: $(READY)
	$(BIN)/tfplug lock $(ARGS)
	cd tensorflow_plugins/templates/setuptools && $(BIN)/tfplug lock requirements.in $(ARGS)
	cd tensorflow_plugins/templates/cpp-ops && $(BIN)/tfplug lock requirements.in $(ARGS)
	cd tensorflow_plugins/templates/common/.github && $(BIN)/tfplug lock toolkit.in --python 3.11 \
		--platform manylinux_2_28_x86_64 -o toolkit_lock.txt $(ARGS)

nightly: $(READY)
	$(BIN)/tfplug release --nightly

clean:
	rm -rf .venv .venv-* .cache dist

$(READY): requirements_lock.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --require-hashes --requirement requirements_lock.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
