PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt

# Python compiles the modules that it imports, which is far less than pip would, and must keep them.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint types docs kernels

demo: $(VENV)/.train
	$(BIN)/longtask train --env LongTaskFull-v0 --memory gru

test:
	$(MAKE) --no-print-directory --jobs 2 kernels lint types docs
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal -ra

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# The top level is the package, so mypy needs to find it under the package's name.
types: $(VENV)/.dev
	mkdir -p $(VENV)/source && ln -sfn "$(CURDIR)" $(VENV)/source/longtask
	MYPYPATH=$(VENV)/source $(BIN)/mypy --package longtask

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict --quiet

# Fills Numba's cache, so that the tests' workers don't each compile the same code.
kernels: $(VENV)/.dev
	$(BIN)/python tests/compile_kernels.py

# The pip that comes with Python 3.11 takes a minute longer to resolve the packages.
$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --upgrade pip

$(VENV)/.train: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[train]"
	touch $@

$(VENV)/.dev: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[all,dev]"
	$(INSTALL) --no-deps mem0ai  # It asks for an older protobuf than ours, and runs on ours.
	touch $@
