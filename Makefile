PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
DEMO := fixtures/captures/synthetic-910b-training

.PHONY: demo test lint docs screenshot benchmark test-oldest test-install test-gate

demo: $(VENV)/.product
	$(BIN)/msprof-analyze export $(DEMO) -o demo.inventory

test: $(VENV)/.tools
	$(BIN)/pytest -n auto --maxprocesses 8

lint: $(VENV)/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

docs: $(VENV)/.product
	$(BIN)/python docs/generate_tables.py
	$(BIN)/python docs/generate_rules.py

# Needs Chromium and its driver.
screenshot: $(VENV)/.tools
	$(BIN)/python -m docs.screenshot $(DEMO) docs/report.png

benchmark: $(VENV)/.product
	$(BIN)/python -m benchmarks.export tasks

# The tests on the lower bounds in pyproject.toml, and on the oldest Python that can be found.
test-oldest: $(VENV)/.tools
	$(BIN)/uv venv --quiet --clear --python "$$(.ci/oldest-python)" .venv-oldest
	$(BIN)/uv pip install --quiet --python .venv-oldest --resolution lowest-direct -e ".[test]"
	.venv-oldest/bin/python --version
	.venv-oldest/bin/pytest -n auto --maxprocesses 8

test-gate: $(VENV)/.product
	BIN=$(BIN) .ci/check-gate

test-install:
	PYTHON=$(PYTHON) .ci/check-install

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.tools: $(VENV)/.product
	$(BIN)/pip install --quiet -e ".[test,dev]"
	touch $@
