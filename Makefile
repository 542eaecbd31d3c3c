PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint renovate-test wheel-test benchmark lock programs

demo: $(BIN)/talosmith
	-$(BIN)/talosmith tools install
	$(BIN)/talosmith demo

test: programs
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: $(BIN)/talosmith
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

renovate-test: programs
	$(BIN)/python tests/install_programs.py node
	cd tests/renovate && PATH="$(CURDIR)/.tools/node:$$PATH" npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	PATH="$(CURDIR)/.tools/node:$$PATH" $(BIN)/pytest tests/renovate

programs: $(BIN)/talosmith
	$(BIN)/talosmith tools install
	$(BIN)/python tests/install_programs.py helm3 actionlint

$(BIN)/talosmith: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
