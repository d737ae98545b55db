PYTHON ?= python3
BIN := .venv/bin
NOVA_PYTHON ?= python3.11
SEEDS ?= 5

.PHONY: demo parity test

demo: .venv/ready
	$(BIN)/planner regret instances/examples/edge-site.json

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

parity: .venv/ready .venv-nova/ready
	$(BIN)/python -m tests.nova.parity --seeds $(SEEDS) $(if $(RECORDINGS),--recordings "$(RECORDINGS)")

.venv-nova/ready: tests/nova/oracle/requirements.txt
	$(NOVA_PYTHON) -m venv .venv-nova
	.venv-nova/bin/pip install --quiet --requirement $<
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
