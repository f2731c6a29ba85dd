PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
INSTALL := PYTHON=$(PYTHON) scripts/install-real.sh

.PHONY: demo test lint format generate test-real chaos bench pins clean

demo: $(READY)
	@$(BIN)/ghconv demo

# Without bytecode, each process of the tests would compile ghconv anew.
test: lint
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto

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

test-real: $(READY)
	$(INSTALL) servers model mcp ghconv cluster terminal deploy
	$(BIN)/pytest -n auto -m 'slow and not real'
	$(BIN)/pytest -m real tests/real
	$(BIN)/pytest -n auto --postgres -m 'postgres and not sqlite_only'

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
