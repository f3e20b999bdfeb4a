PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test check install schema pins

run: install
	$(BIN)/catchment serve --demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/catchment schema | diff -u schema.graphql -

schema: install
	$(BIN)/catchment schema > schema.graphql

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --group dev --output-file constraints.txt

install: $(INSTALLED)

$(INSTALLED): $(BIN)/uv pyproject.toml constraints.txt $(wildcard api/graphiql/*.* api/graphiql/*/*.*)
	$(BIN)/uv pip install --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable . --group dev
	touch $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Catchment needs Python 3.11 or newer: name one with PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
