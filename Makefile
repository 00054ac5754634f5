PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo docs test

demo: .venv/installed
	$(BIN)/skgraphmts demo

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2
	$(MAKE) docs

docs: .venv/installed
	rm -rf docs/_build docs/api docs/gallery
	$(BIN)/sphinx-build --quiet --fail-on-warning docs docs/_build

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
