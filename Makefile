# Every target sets up what it needs, from the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
SMOL := hf:HuggingFaceTB/SmolLM2-135M-Instruct

.PHONY: test lint demo test-install test-servers test-harnesses bench docs pins

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[hf,parquet,pdf,ray,dev]"
	touch $@

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

demo: $(READY)
	$(BIN)/longrule run $(SMOL) --corpus builtin --lengths 1k,1536 --samples 1 --out runs/demo

test-install: $(READY)
	BIN=$(BIN) bash tests/install.sh

test-servers: $(READY)
	BIN=$(BIN) bash tests/integration/servers.sh

test-harnesses:
	PYTHON=$(PYTHON) bash tests/integration/harnesses.sh

# Every benchmark that needs no GPU, even after one misses a target. It takes over an hour.
bench:
	$(MAKE) -k $(addprefix bench-,generation serving local sharing faults report coverage shortcuts find)

# make bench-faults, bench-find and so on run one file of benchmarks/.
bench-%: $(READY)
	OMP_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python benchmarks/$*.py

docs: $(READY)
	$(BIN)/python tests/generated_docs.py

pins:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
