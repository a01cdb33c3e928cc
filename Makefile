# Every target sets up what it needs, from the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
LOWEST := .venv-lowest
SMOL := hf:HuggingFaceTB/SmolLM2-135M-Instruct

.PHONY: test lint demo test-lowest test-install test-servers test-running test-batches test-harnesses test-vendors test-kvpress bench docs pins

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[documents,hf,parquet,ray,dev]"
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

# Each floor of pyproject.toml, but torch's: on Linux its older releases come with gigabytes of CUDA.
# A later pyparsing warns about the old matplotlib, and the report's tests allow no warning.
$(LOWEST)/.ready: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	grep -oE '"[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed -e '/"torch>/d' -e 's/"//; s/>=/==/' > $(LOWEST)/floors.txt
	grep -E '^(torch|pytest|hypothesis)==' constraints.txt >> $(LOWEST)/floors.txt
	$(LOWEST)/bin/python -m pip install --quiet -c $(LOWEST)/floors.txt -e ".[documents,hf,parquet,ray]" \
		hypothesis ipykernel nbclient pandas psutil pytest "pyparsing<3.3"
	touch $@

# make test-lowest TESTS=tests/report runs a part.
test-lowest: $(LOWEST)/.ready
	OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest -q $(TESTS)

test-install: $(READY)
	BIN=$(BIN) bash tests/install.sh

test-servers: $(READY)
	BIN=$(BIN) bash tests/integration/servers.sh

test-running: $(READY)
	LONGRULE_TEST_MODEL="$(MODEL)" LONGRULE_TEST_URL="$(URL)" LONGRULE_TEST_ADAPTER="$(ADAPTER)" $(BIN)/pytest -q \
		tests/backends/test_server_contract.py tests/integration/test_running_server.py

test-batches: $(READY)
	BIN=$(BIN) bash tests/integration/batches.sh

test-harnesses:
	PYTHON=$(PYTHON) bash tests/integration/harnesses.sh

test-vendors:
	PYTHON=$(PYTHON) bash tests/integration/vendors.sh

test-kvpress:
	PYTHON=$(PYTHON) bash tests/integration/kvpress.sh

# Every benchmark that needs no GPU, even after one misses a target. It takes over an hour.
bench:
	$(MAKE) -k $(addprefix bench-,generation serving local architectures faults pacing report coverage own_questions shortcuts mrcr find budget gate)

# make bench-faults, bench-find and so on run one file of benchmarks/.
bench-%: $(READY)
	OMP_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python benchmarks/$*.py

docs: $(READY)
	$(BIN)/python tests/generated_docs.py

pins:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
