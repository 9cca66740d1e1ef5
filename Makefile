# Needs only Python 3.11 or newer. Each target builds .venv first.
PYTHON ?= python3
VENV_PYTHON = .venv/bin/python
ifeq ($(OS),Windows_NT)
PYTHON = python
VENV_PYTHON = .venv/Scripts/python
endif
INSTALL = $(VENV_PYTHON) -m pip install --quiet --constraint constraints.txt --editable
STAMP = $(VENV_PYTHON) -c "open('$@', 'w').close()"
# These markers are described in pyproject.toml.
SLOW = slow or browser or carla or ray or sumo or interop

.PHONY: train test test-slow test-parallel setup lint

train: .venv/.train-installed
	$(VENV_PYTHON) opencda.py -t td3_simple_v4 --marl $(ARGS)

# Without cached bytecode, each of the tests' processes would compile the package and the tests.
test test-slow: export PYTHONDONTWRITEBYTECODE =

test: .venv/.dev-installed
	$(VENV_PYTHON) -m pytest -m "not ($(SLOW))" $(ARGS)

test-slow: .venv/.dev-installed
	$(VENV_PYTHON) -m pytest -m "$(SLOW)" $(ARGS)

# Without conftest.py, which allows only one thread.
test-parallel: .venv/.dev-installed
	$(VENV_PYTHON) -m pytest --numprocesses=0 --noconftest tests/parallel_kernels.py

setup: .venv/.dev-installed

lint: .venv/.dev-installed
	$(VENV_PYTHON) -m ruff check .
	$(VENV_PYTHON) -m ruff format --check .
	$(VENV_PYTHON) -m mypy
	$(dir $(VENV_PYTHON))lint-imports

.venv/.created:
	@$(PYTHON) -c "import sys; sys.exit(0 if sys.version_info >= (3, 11) else 'Python 3.11 or newer is needed; try make PYTHON=python3.12')"
	$(PYTHON) -m venv .venv
	@$(STAMP)

.venv/.train-installed: .venv/.created pyproject.toml constraints.txt
	@echo Installing what training needs. The first time takes a few minutes.
	$(INSTALL) .
	@$(STAMP)

.venv/.dev-installed: .venv/.created pyproject.toml constraints.txt
	$(INSTALL) ".[dev]"
	@$(STAMP)
