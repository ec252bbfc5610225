PYTHON ?= $(shell command -v python3.12 || command -v python3)
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/egg-triton opt examples/mxfp4_matmul.ttir --target sm90 -o .venv/mxfp4_matmul.ttir

test: .venv/installed
	$(BIN)/pytest -q -n auto

lint: .venv/installed
	.ci/lint

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 12) else \
		"egg-triton needs Python 3.12 or newer: run make PYTHON=/path/to/python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]' triton==3.6.0
	touch $@
