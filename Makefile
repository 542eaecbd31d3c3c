PYTHON ?= python3
BIN := .venv/bin
# The newest cryptography and google-re2 have no wheel for some Macs, so there pip takes the newest that has.
UNPIN_ON_MACOS := awk -F== '/^(cryptography|google-re2)==/ { print $$0 "; sys_platform != \"darwin\""; $$0 = $$1 "; sys_platform == \"darwin\"" } 1'

.PHONY: demo test lint renovate-test vault-test wheel-test benchmark lock programs

demo: $(BIN)/talosmith
	-$(BIN)/talosmith tools install
	$(BIN)/talosmith demo

test: programs
	$(BIN)/python -m compileall -q render
	$(BIN)/pytest --numprocesses=4 --dist=loadfile --no-loadscope-reorder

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
	{ echo "# Made by \`make lock\` from pyproject.toml."; .tools/lock/bin/pip freeze --exclude talosmith; } \
	  | $(UNPIN_ON_MACOS) > requirements-dev.txt

# A program that cannot be installed fails the tests that need it, and the others still run.
programs: $(BIN)/talosmith
	-$(BIN)/talosmith tools install
	-$(BIN)/python tests/install_programs.py helm3 actionlint shellcheck rclone kube-controller-manager

$(BIN)/talosmith: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("$(PYTHON) is older than 3.11. Name a newer one, as in: make demo PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --prefer-binary --requirement requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
