# In this folder a version manager looks for .python-version's Python, which may not be installed.
WHERE := python3 -c 'import sys; print(sys.executable)'
PYTHON ?= $(shell $(WHERE) 2>/dev/null || (cd / && $(WHERE)) || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --only-binary :all: --constraint constraints.txt --editable

.PHONY: demo test lint

demo: $(VENV)/.local
	$(BIN)/uarcs solve "A bakery sells muffins in boxes of 6 for 9 dollars a box. Maya needs 42 muffins and pays with a 100 dollar bill. How much change does she get?"

test: $(VENV)/.dev
	$(BIN)/pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Made afresh when the requirements change, since they may ask for another Python.
$(VENV)/.local: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("uarcs needs Python 3.14 or later; name one, as in: make demo PYTHON=python3.15")'
	$(PYTHON) -m venv --clear $(VENV)
	$(INSTALL) ".[local]"
	touch $@

$(VENV)/.dev: $(VENV)/.local
	$(INSTALL) ".[local,ray,dev]"
	touch $@
