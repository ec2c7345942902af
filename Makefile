PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: all test lint bench

all: $(VENV)/.installed
	$(BIN)/gpbench run all
	$(BIN)/gpbench verify
	$(BIN)/gpbench report

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.peers
	$(BIN)/python benchmarks/sbc.py
	$(BIN)/python benchmarks/library.py
	$(BIN)/python benchmarks/training.py
	$(BIN)/python benchmarks/tables.py

# Only these two rules need the network.
$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.peers: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
