PYTHON ?= python3
BIN := .venv/bin
# The constraints are the versions that are tested on Python 3.11. Later Pythons resolve their own.
PINS = $(shell $(BIN)/python -c "import sys; print('-c constraints.txt' * (sys.version_info < (3, 12)))")

BENCHMARKS := gradient simulation startup even tables network hierarchical workers fit profile sample discovery hybrid jump abc fields networks cell_chain

.PHONY: run test docs conformance benchmarks

run: .venv/base
	$(BIN)/dynspec run specs/influenza.yaml --set "tasks=[fit]"

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadfile

docs: .venv/dev
	$(BIN)/mkdocs build --strict

conformance: .venv/dev
	$(BIN)/python -m conformance

benchmarks: .venv/dev
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PINS) --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PINS) --editable ".[all,dev]"
	touch $@ .venv/base
