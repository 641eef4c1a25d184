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

test-wide: test-large test-tensorflow-2.15.1 test-tensorflow-2.18.1 test-python-3.10 test-python-3.13

test-large: $(READY)
	$(PYTEST) -m wide

test-tensorflow-%: $(READY)
	$(PYTEST) -m "tensorflow and not wide" --tensorflow tensorflow-cpu==$*

# The locked versions without TensorFlow, under another interpreter.
test-python-%: $(READY)
	$(BIN)/uv venv --quiet --clear --python "$$($(BIN)/python -m tests.support.environments $*)" .venv-$*
	printf 'tensorflow\ntensorflow-cpu\n' > .venv-$*/excludes.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-$* --excludes .venv-$*/excludes.txt \
		--constraints requirements_lock.txt --requirements requirements.in --editable ".[release]"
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

nightly: $(READY)
	$(BIN)/tfplug release --nightly

clean:
	rm -rf .venv .venv-* .cache dist

$(READY): requirements_lock.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --require-hashes --requirement requirements_lock.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
