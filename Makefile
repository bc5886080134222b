# Set-up talks on stderr, so that `make run` leaves stdout to the agent.
PYTHON ?= python3
AGENT ?= agents/loop.gen
BIN := .venv/bin
PIP ?= $(BIN)/python -m pip
MAKEFLAGS += --no-print-directory

.PHONY: install run test test-thorough test-local lint reference

install: .venv/installed

.venv/installed: pyproject.toml
	@echo "Installing mentals and its extras into .venv" >&2
	@$(PYTHON) -m venv .venv >&2
	@$(PIP) install --quiet --editable '.[bedrock,discord,local,lsp,memory,mcp,otel,queue,server,web,dev]' >&2
	@touch $@

run: install
	@$(BIN)/mentals $(AGENT) -d

test: install
	@$(BIN)/pytest -q -n auto
	@$(BIN)/mentals test agents

test-thorough: install
	@$(BIN)/pytest -q -n auto -m thorough

test-local: install
	@$(BIN)/pytest -q -m local_model

lint: install
	@$(BIN)/ruff check .
	@$(BIN)/ruff format --check .
	@$(BIN)/mypy
	@$(BIN)/lint-imports

reference: install
	@$(BIN)/python tests/reference.py > docs/reference/commands.md
