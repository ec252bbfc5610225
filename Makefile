PYTHON ?= $(shell command -v python3.12 || command -v python3)
BIN := .venv/bin
PYTEST_ARGS ?= -n auto

# The oldest that we read, the one we develop on, and the newest.
TRITONS ?= 3.5.1 3.6.0 3.9.0

# One that has torch for the GPU, and egg-triton with its `dev` extra.
GPU_PYTHON ?= python3
FUZZ_ARGS ?= --changed 1000

.PHONY: demo test test-quick test-gpu test-versions test-install lint

demo: .venv/installed
	$(BIN)/egg-triton opt examples/mxfp4_matmul.ttir --target sm90 -o .venv/mxfp4_matmul.ttir

test: .venv/installed
	$(BIN)/pytest -q $(PYTEST_ARGS)

test-quick: .venv/installed
	$(BIN)/pytest -q -m quick $(PYTEST_ARGS)

test-gpu:
	@$(GPU_PYTHON) -c 'import sys, egg_triton, torch; sys.exit(not torch.cuda.is_available())' || { \
		echo "This needs a GPU, torch and egg-triton: run make test-gpu GPU_PYTHON=/path/to/python"; exit 2; }
	$(GPU_PYTHON) -m pytest -q tests/gpu
	PYTHONPATH=tests:$$PYTHONPATH $(GPU_PYTHON) -m fuzz --on card $(FUZZ_ARGS)

test-versions: $(TRITONS:%=.venv/tritons/%/triton)
	@failed=; for version in $(TRITONS); do \
		echo "Triton $$version"; \
		PYTHONPATH=$(CURDIR)/.venv/tritons/$$version $(BIN)/pytest -q $(PYTEST_ARGS) || failed="$$failed $$version"; \
	done; [ -z "$$failed" ] || { echo "The tests fail on Triton$$failed"; exit 1; }

test-install: .venv/installed
	.ci/test-install

.venv/tritons/%/triton: | .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --target $(@D) triton==$*

lint: .venv/installed
	.ci/lint

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 12) else \
		"egg-triton needs Python 3.12 or newer: run make PYTHON=/path/to/python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]' triton==3.6.0
	touch $@
