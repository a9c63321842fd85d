PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
HUAWEI_VENV ?= $(VENV)/huawei
DEMO := fixtures/captures/synthetic-910b-training

.PHONY: demo test lint docs screenshot benchmark test-oldest test-install test-gate test-huawei

demo: $(VENV)/.product
	$(BIN)/msprof-analyze export $(DEMO) -o demo.inventory

test: $(VENV)/.tools
	$(BIN)/pytest -n auto --maxprocesses 8

# Needs Node 20 and npm.
lint: $(VENV)/.tools node_modules/.package-lock.json
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	node_modules/.bin/eslint --max-warnings 0

node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts

# The reference, and the outputs that the guides and the READMEs show.
docs: $(VENV)/.product
	$(BIN)/python -m docs.generate
	$(BIN)/python -m docs.examples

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

# Huawei's analyser on our output. Its command has the same name as ours, so it gets its own environment.
test-huawei: $(VENV)/.tools
	$(PYTHON) -m venv $(HUAWEI_VENV)
	$(HUAWEI_VENV)/bin/pip install --quiet msprof-analyze
	MSPROF_ANALYSIS_HUAWEI_ANALYZER=$(HUAWEI_VENV)/bin/msprof-analyze $(BIN)/pytest tests/official/test_huawei_analyzer.py

test-install:
	PYTHON=$(PYTHON) .ci/check-install

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.tools: $(VENV)/.product
	$(BIN)/pip install --quiet -e ".[test,dev]"
	touch $@
