PYTHON ?= python3
BIN := .venv/bin
UV_VERSION := 0.13.15

.PHONY: install demo test test-fast test-argo-cd test-upgrade test-peers test-traffic docs lint format lock bench chaos soak clean

install: .venv/.installed

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kubebus needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)

# --inexact keeps uv itself in the environment.
.venv/.installed: pyproject.toml uv.lock | $(BIN)/uv
	$(BIN)/uv sync --quiet --frozen --inexact --compile-bytecode --python $(BIN)/python
	@touch $@

demo: install
	$(BIN)/kubebus demo

# Two processes, each with a stack of its own. tests/conftest.py says which tests each one runs.
test: install
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup --no-loadscope-reorder -m "not argo_cd" $(PYTEST_ARGS)

test-fast: install
	$(BIN)/pytest --fast $(PYTEST_ARGS)

# Takes over from a real Argo CD, hands back to it, and ships through it.
test-argo-cd: install
	$(BIN)/pytest -m argo_cd $(PYTEST_ARGS)

# Installs the last release from git history, makes state with it, and runs this code on that state.
test-upgrade: install
	$(BIN)/pytest tests/upgrade $(PYTEST_ARGS)

# Compares with a real Argo CD. CHECKOUTS="URL=DIR ..." adds repositories of your own.
test-peers: install
	$(BIN)/pytest tests/peers --timeout=1800 -rP $(addprefix --checkout=,$(CHECKOUTS)) $(PYTEST_ARGS)

# Real requests through Traefik, in a network namespace of its own.
test-traffic: install
	$(BIN)/python -m tests.traffic $(PYTEST_ARGS)

# Builds the manual into site/, looks at it in a browser, and follows its tutorials.
docs: install
	$(BIN)/uv sync --quiet --frozen --inexact --group docs --python $(BIN)/python
	$(BIN)/mkdocs build --strict
	$(BIN)/pytest tests/manual $(PYTEST_ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

lock: | $(BIN)/uv
	$(BIN)/uv lock --default-index https://pypi.org/simple

bench: install
	$(BIN)/python -m benchmarks $(if $(BENCH_JSON),--json $(BENCH_JSON)) $(BENCH_ARGS)

chaos: install
	$(BIN)/python -m tests.chaos $(CHAOS_ARGS)

soak: install
	$(BIN)/python -m benchmarks.soak $(SOAK_ARGS)

-include deploy.mk

clean:
	rm -rf .venv dist site .mypy_cache .ruff_cache .pytest_cache .hypothesis .import_linter_cache
