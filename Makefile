PYTHON ?= python3
BIN := .venv/bin
EXTRAS := dev,gpu,postgresql,ntlm

.PHONY: demo test lint bench generated lock

demo: .venv/.product
	$(BIN)/jobglass demo $(ARGS)

test: .venv/.tools
	$(BIN)/pytest $(ARGS)

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.tools
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Rewrites every generated file. A test fails when one is stale.
generated: .venv/.tools
	$(BIN)/python -m jobglass_dashboards.provisioning
	$(BIN)/python -m jobglass.reference

lock:
	uv pip compile pyproject.toml --extra dev --extra gpu --extra postgresql --extra ntlm \
		--universal --python-version 3.11 --no-header --no-annotate -o requirements.lock

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/.tools: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[$(EXTRAS)]'
	touch $@ .venv/.product
