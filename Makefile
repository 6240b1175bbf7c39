PYTHON ?= python3
BIN := .venv/bin

.PHONY: golf test lint wheel-check

golf: .venv/run
	$(BIN)/boost datasets/golf.csv --epochs 5

test: .venv/dev
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/dev
	PYTHON=$(PYTHON) bash .ci/wheel-check

.venv/run: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/run
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
