PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: all test lint bench always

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

TOO_OLD := import sys; sys.version_info >= (3, 11) or sys.exit("gpbench needs Python 3.11 or newer, and $(PYTHON) \
is %d.%d. Name a newer one, as in: make all PYTHON=python3.12" % sys.version_info[:2])
IDENTITY := import os, sys; print(os.path.realpath(sys.base_prefix), sys.version)
# `python -m venv .` leaves a pyvenv.cfg among the user's own files, so that file alone proves too little.
IS_ONLY_AN_ENVIRONMENT = { [ -f "$(VENV)/pyvenv.cfg" ] && ! ls -A "$(VENV)" | grep -qvxE \
'bin|etc|include|lib|lib64|man|share|pyvenv.cfg|CACHEDIR.TAG|\.(gitignore|lock|DS_Store|python|installed|test|lint|peers)'; }

# An environment that works is kept, unless PYTHON names another interpreter than the one that made it.
# The stamp changes only when the environment is new, so that nothing is installed twice.
$(VENV)/.python: always
	@set -e; \
	made_by=$$("$(BIN)/python" -c '$(TOO_OLD); $(IDENTITY)' 2>/dev/null || true); \
	if [ -z "$$made_by" ] || [ "$(origin PYTHON)" != file ]; then \
		if ! command -v $(firstword $(PYTHON)) >/dev/null; then \
			echo "There is no $(PYTHON). Name Python 3.11 or newer, as in: make all PYTHON=python3.12" >&2; exit 1; \
		fi; \
		wanted=$$($(PYTHON) -c '$(TOO_OLD); $(IDENTITY)'); \
		if [ "$$wanted" != "$$made_by" ]; then \
			if [ -e "$(VENV)" ] && [ -n "$$(ls -A "$(VENV)")" ] && ! $(IS_ONLY_AN_ENVIRONMENT); then \
				echo "$(VENV) holds more than a virtual environment, so it is left alone. Name another VENV." >&2; exit 1; \
			fi; \
			echo "$(PYTHON) -m venv --clear $(VENV)"; \
			$(PYTHON) -m venv --clear "$(VENV)" || { rm -f "$(BIN)/python"; exit 1; }; \
		fi; \
	fi; \
	[ -e "$@" ] || touch "$@"

# Only these two rules need the network.
$(VENV)/.installed: pyproject.toml $(VENV)/.python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.peers: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
