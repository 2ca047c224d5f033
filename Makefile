PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install --quiet --no-compile
PYTEST_FLAGS ?= -n auto --dist worksteal
# Bytecode is written on first use, which is quicker than compiling every package when it is installed.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-packages test-clients test-newest test-lowest lint format docs pins conformance bench

demo: .venv/runnable  ## The bundled questions against the bundled server
	CI= $(BIN)/mcp-qa-eval run memos_eval.xml

test: .venv/installed
	$(BIN)/pytest $(PYTEST_FLAGS)

test-packages: .venv/installed  ## Needs cargo and npm
	$(BIN)/pytest $(PYTEST_FLAGS) -m packages

test-clients: .venv/installed  ## Needs claude and codex on PATH, and a network with only loopback
	TESTS_USE_REAL_CLIENTS=1 $(BIN)/pytest $(PYTEST_FLAGS) -m clients tests/outside/test_real_clients.py

test-newest: .venv/installed  ## The tests, on the newest releases that pyproject.toml allows
	$(BIN)/uv venv --quiet --clear --seed --python $(BIN)/python .venv/newest
	$(BIN)/uv pip install --quiet --python .venv/newest --upgrade --all-extras --group dev \
		--requirement pyproject.toml --editable .
	.venv/newest/bin/pytest $(PYTEST_FLAGS)

test-lowest: .venv/installed  ## The tests, on the oldest releases that pyproject.toml allows
	$(BIN)/uv venv --quiet --clear --seed --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip compile pyproject.toml --all-extras --resolution lowest-direct --python .venv/lowest \
		--quiet --output-file .venv/lowest/requirements.txt
	$(BIN)/uv pip install --quiet --python .venv/lowest --group dev \
		--requirement .venv/lowest/requirements.txt --editable .
	.venv/lowest/bin/pytest $(PYTEST_FLAGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: .venv/installed  ## The pages that are generated from the code
	$(BIN)/python -m mcp_qa_eval.cli.reference > docs/cli.md
	$(BIN)/python -m mcp_qa_eval.suite.schema > docs/cases.schema.json

pins: .venv/installed  ## After a change to the dependencies in pyproject.toml
	$(BIN)/uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements-dev.txt

conformance: .venv/installed  ## Needs npm
	conformance/run

bench: .venv/installed
	$(BIN)/python -m benchmarks $(BENCH_FLAGS)

.venv/runnable: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --constraint requirements-dev.txt --editable .
	touch $@

.venv/installed: .venv/runnable
	$(INSTALL) --requirement requirements-dev.txt
	touch $@
