PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
LOWEST := .venv-lowest
# Between them, these use every dependency.
LOWEST_TESTS := tests/sql/test_cases.py tests/sql/test_reading.py tests/sql/test_masking.py tests/flink tests/project \
	tests/commands/test_import.py tests/graphql/test_operations.py tests/operating/test_sign_in.py \
	tests/operating/test_telemetry.py::test_metrics_add_up_all_workers \
	tests/operating/test_live_canvases.py::test_a_socket_needs_a_token_that_may_read \
	tests/collectors/test_watch.py::test_files_are_catalogued_once_complete_and_archived_when_they_go \
	tests/intake/test_kafka.py::test_a_message_that_cannot_be_read_is_kept_aside_once_and_blocks_nothing

.PHONY: run test test-lowest check install schema pins

run: install
	$(BIN)/catchment serve --demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The versions are chosen first, so that the tools of the tests cannot raise them.
test-lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST)/bin/python --resolution lowest-direct --all-extras \
		pyproject.toml --output-file $(LOWEST)/versions.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(LOWEST)/bin/python --constraint $(LOWEST)/versions.txt \
		--editable '.[kafka]' hypothesis pytest pytest-asyncio pytest-xdist
	$(LOWEST)/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(LOWEST_TESTS)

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
	$(BIN)/python -m compileall -q api domain persistence
	touch $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Catchment needs Python 3.11 or newer: name one with PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
