PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-postgres lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(PIP_OPTIONS) --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	exec $(BIN)/poser demo $(ARGS)

# More processes than cores, and the slow files first: the served sites mostly wait.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

# The tests that use a database in their own process, again on PostgreSQL.
test-postgres: install
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.servers $(BIN)/pytest --numprocesses 2 --dist loadfile -m database $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
