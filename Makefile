PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --editable

.PHONY: demo test lint

demo: .venv/demo.installed
	$(BIN)/hilum demo $(if $(DATA),"$(DATA)")

test: .venv/dev.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[demo]'
	touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[cuda,demo,dev,flower,postgresql,training]'
	touch $@ .venv/demo.installed
