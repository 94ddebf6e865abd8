BIN := .venv/bin
PYTHON ?= python3
PYTEST := $(BIN)/pytest -q -rsfE -n 2 --dist loadgroup

.PHONY: demo learn hub test test-quick test-slow lint versions bench release setup

demo: setup  ## Make demo-course/, let a generated class hand in, and show what follows
	$(BIN)/blocklab demo

learn:  ## Take the course on your own, in my-lessons/ or in DIR=...
	@$(PYTHON) scripts/learn.py $(if $(DIR),"$(DIR)")

hub: setup  ## Serve the demo course on JupyterHub
	@scripts/setup hub
	@test -f demo-course/course.toml || $(BIN)/blocklab demo
	$(BIN)/blocklab hub --course demo-course

test:  ## ruff, import-linter, mypy and the quick tests, with a sample of the exhaustive ones
	@scripts/setup test
	@$(MAKE) --no-print-directory --jobs=2 lint test-quick

test-quick:
	$(PYTEST) -m "not slow"

test-slow:  ## All the other tests, and a sample on the oldest torch; needs micromamba
	@scripts/setup peers
	$(PYTEST) -m slow
	scripts/versions --sample oldest

lint:
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

versions:  ## The lessons on the oldest and the newest torch, and on Colab's packages; needs micromamba
	@scripts/setup test
	scripts/versions

bench:  ## The figures of docs/performance.md; about 35 minutes
	@scripts/setup test
	for part in grading lessons student hub pages logins; do $(BIN)/python -m tests.bench.$$part || exit; done

release: setup  ## After editing source/, solutions/, the checks or the mistakes
	$(BIN)/blocklab build --bundled

setup:
	@scripts/setup
