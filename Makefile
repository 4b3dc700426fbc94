PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Most of what is installed is never imported, so each module is compiled on first use.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto

.PHONY: book quick test thorough lint serve

book: $(VENV)/book.installed
	$(BIN)/archbook build

serve: $(VENV)/book.installed
	$(BIN)/archbook serve

quick: $(VENV)/quick.installed
	$(PYTEST) --dist worksteal --quick

test: $(VENV)/dev.installed
	$(PYTEST) --dist loadgroup --no-loadscope-reorder

thorough: $(VENV)/dev.installed
	$(PYTEST) --dist loadgroup --no-loadscope-reorder --thorough

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/book.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/quick.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	touch $@ $(VENV)/book.installed

$(VENV)/dev.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[lab,cluster,dev]"
	touch $@ $(VENV)/book.installed $(VENV)/quick.installed
