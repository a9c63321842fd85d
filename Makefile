PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
HUAWEI_VENV ?= $(VENV)/huawei
DEMO := fixtures/captures/synthetic-910b-training
ON_ALL_CORES := -n auto --maxprocesses 8 --dist worksteal
# pip compiles on one core, and also the libraries' own tests, which takes most of an install.
INSTALL := $(BIN)/pip install --quiet --no-compile -e
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x '/(tests|plotly/graph_objs/.*)/' $(VENV)/lib || true

# Many images set this. Each of the commands that the tests start would then compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint docs screenshot benchmark test-oldest test-install test-gate test-huawei

demo: $(VENV)/.product
	$(BIN)/msprof-analyze export $(DEMO) -o demo.inventory

test: $(VENV)/.tests
	$(BIN)/pytest $(ON_ALL_CORES) -m "not slow"

# The cores are busy anyway, so a test gets threads only if it asks for them.
test-slow: $(VENV)/.tests
	MSPROF_ANALYSIS_JOBS=1 $(BIN)/pytest $(ON_ALL_CORES) -m slow

# Needs Node 20.19 or later, and npm.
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

# The quick tests on the lower bounds in pyproject.toml, and on the oldest Python that can be found.
test-oldest: $(VENV)/.tools
	$(BIN)/uv venv --quiet --clear --python "$$(.ci/oldest-python)" .venv-oldest
	$(BIN)/uv pip install --quiet --python .venv-oldest --resolution lowest-direct -e ".[test]"
	.venv-oldest/bin/python --version
	.venv-oldest/bin/pytest $(ON_ALL_CORES) -m "not slow"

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
	$(INSTALL) .
	$(COMPILE)
	touch $@

$(VENV)/.tests: $(VENV)/.product
	$(INSTALL) ".[test]"
	touch $@

$(VENV)/.tools: $(VENV)/.tests
	$(INSTALL) ".[dev]"
	touch $@
