# ONNX Runtime and TensorRT have no build for a later Python. Serving on a CPU needs neither.
VERSION := $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(VERSION) || echo python3)
COMMA := ,
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint lock

demo: .venv/demo.installed
	$(BIN)/hilum demo $(if $(DATA),"$(DATA)")

test: .venv/dev.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Keeps each pin that still fits. UPGRADE=NAME moves one, and UPGRADE=all moves all.
MOVES = $(if $(filter all,$(UPGRADE)),--upgrade,$(UPGRADE:%=--upgrade-package %))
lock: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version $(VERSION) --fork-strategy fewest $(MOVES) \
		--quiet --no-annotate --custom-compile-command 'make lock' --output-file constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < ($(subst .,$(COMMA),$(VERSION))))' \
		|| { echo "hilum needs Python $(VERSION) or later: see docs/install.md." >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/demo.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing hilum into .venv: about a minute."
	$(INSTALL) --editable .
	touch $@

.venv/dev.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@test -e $(BIN)/python$(VERSION) \
		|| { echo "The tests need Python $(VERSION). Install it (docs/install.md), and remove .venv." >&2; exit 1; }
	@echo "Installing hilum into .venv with torch and the test tools: some minutes, and 7 GB."
	$(INSTALL) --editable '.[cuda,dev,flower,postgresql,training]'
	touch $@ .venv/demo.installed
