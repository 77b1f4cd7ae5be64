PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

LOWEST ?= .venv-lowest
LOWEST_PYTHON ?= python3.10
TESTS ?= -n auto --maxprocesses 4 --dist loadfile -ra --durations 10

.PHONY: demo test test-lowest lint

# Install the gateway and scan a small generated log.
demo: $(VENV)/.gateway
	$(BIN)/nids-plugin scan examples/conn.log

# One thread a worker: the numeric libraries would otherwise each take every core.
test: $(VENV)/.test
	PATH="$(abspath $(BIN)):$$PATH" OMP_NUM_THREADS=1 $(BIN)/pytest $(TESTS)

# The same tests on the oldest Python, with each dependency at the lower bound in pyproject.toml.
test-lowest: $(LOWEST)/bin/uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST)/bin/python --upgrade --resolution lowest-direct --editable '.[test]'
	PATH="$(abspath $(LOWEST)/bin):$$PATH" OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest $(TESTS)

$(LOWEST)/bin/uv:
	$(LOWEST_PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check uv

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.gateway: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[test]'
	@touch $@ $(VENV)/.gateway
