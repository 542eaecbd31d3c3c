PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint renovate-test vault-test wheel-test benchmark lock programs

demo: $(BIN)/talosmith
	-$(BIN)/talosmith tools install
	$(BIN)/talosmith demo

test: programs
	$(BIN)/python -m compileall -q render
	$(BIN)/pytest --numprocesses=4 --dist=loadfile

lint: $(BIN)/talosmith
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

renovate-test: programs
	$(BIN)/python tests/install_programs.py node
	cd tests/renovate && PATH="$(CURDIR)/.tools/node:$$PATH" npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	PATH="$(CURDIR)/.tools/node:$$PATH" $(BIN)/pytest tests/renovate

vault-test: programs
	$(BIN)/python tests/install_programs.py vault
	$(BIN)/pytest tests/vault

wheel-test: programs
	bash .ci/try-packages

benchmark: programs
	$(BIN)/python tests/install_programs.py helmfile
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/python benchmarks/run.py $(if $(CHARTS),--charts "$(CHARTS)")

lock:
	rm -rf .tools/lock && $(PYTHON) -m venv .tools/lock
	.tools/lock/bin/pip install --quiet "pip>=25.1" && .tools/lock/bin/pip install --quiet --group dev .
	{ echo "# Made by \`make lock\` from pyproject.toml."; .tools/lock/bin/pip freeze --exclude talosmith; } > requirements-dev.txt

programs: $(BIN)/talosmith
	$(BIN)/talosmith tools install
	$(BIN)/python tests/install_programs.py helm3 actionlint rclone

$(BIN)/talosmith: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
