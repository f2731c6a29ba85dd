PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
INSTALL := PYTHON=$(PYTHON) scripts/install-real.sh

# Without bytecode, each process of the tests would compile ghconv anew.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest
# The tests with real servers mostly wait, so more of them run at once than there are cores.
SIDE_BY_SIDE := -n 4

.PHONY: demo test pytest lint format generate test-ci test-real chaos bench pins clean

demo: $(READY)
	@$(BIN)/ghconv demo

test: $(READY)
	@$(MAKE) --no-print-directory --jobs=2 lint pytest

pytest: $(READY)
	$(PYTEST) -n auto --one-core-each

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# man/ and completions/
generate: $(READY)
	$(BIN)/python scripts/generate.py

# The part of test-real that CI runs, once .ci/run has installed what it needs.
test-ci: $(READY)
	$(PYTEST) $(SIDE_BY_SIDE) -m ci
	$(PYTEST) -n auto --postgres -m 'postgres and not sqlite_only and (ci or not journey)'

test-real: $(READY)
	$(INSTALL) gitea model mcp ghconv cluster terminal deploy toolchains images old_bubblewrap
	$(PYTEST) $(SIDE_BY_SIDE) -m 'real or slow'
	$(PYTEST) -n auto --postgres -m 'postgres and not sqlite_only'

# On one machine, then on PostgreSQL and Temporal. For example: make chaos ARGS="--seed 7 --requests 200 --kills 10"
chaos: $(READY)
	$(BIN)/python -m bench.chaos $(ARGS)
	$(INSTALL) cluster
	$(BIN)/python -m bench.chaos --cluster $(ARGS)

# For example: make bench ARGS="intake latency"
bench: $(READY)
	$(INSTALL) peers ghconv cluster
	$(BIN)/python -m bench $(ARGS)

# The versions that development and CI use. Users get the ranges in pyproject.toml.
pins: $(READY)
	$(BIN)/pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

clean:
	rm -rf .venv .real dist

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ghconv needs Python 3.11 or later: make PYTHON=python3.12")'
	@echo "Installing ghconv into .venv ..."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@
