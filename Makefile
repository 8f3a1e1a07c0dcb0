# Everything is installed into .venv on first use. PYTHON must be 3.11 or later.
PYTHON ?= python3
MODEL ?= local
BIN := .venv/bin
LLAMA := .venv/llama
PROMETHEUS := .venv/prometheus
WORK := .bench
export PATH := $(PATH):$(CURDIR)/$(LLAMA)/bin:$(CURDIR)/$(PROMETHEUS)/bin

.PHONY: demo test quick lint bench

demo: .venv/.demo
	$(BIN)/python examples/world.py "$(MODEL)"

test: lint .venv/.llama .venv/.prometheus
	$(BIN)/pytest -q -rs

quick: lint
	$(BIN)/pytest -q -m "not slow"

lint: .venv/.dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/.dev .venv-peers/.ready
	@test -d "$(DATA)" || { echo "Give the folder of benchmark data: make bench DATA=DIR"; exit 1; }
	$(BIN)/python benchmarks/versus.py --data "$(DATA)" --peer .venv-peers/bin/python
	$(BIN)/python benchmarks/evidence.py --data "$(DATA)"
	$(BIN)/python benchmarks/reading.py --data "$(DATA)"
	$(BIN)/python benchmarks/air_routes.py --data "$(DATA)"
	$(BIN)/python benchmarks/formats.py --data "$(DATA)"
	$(BIN)/python benchmarks/scale.py --data "$(DATA)"
	$(BIN)/python benchmarks/fit_chains.py --data "$(DATA)" --folds 5 --also intfloat/e5-small-v2
	$(BIN)/python benchmarks/passages.py --data "$(DATA)"
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/vectors.py --data "$(DATA)" --cache $(WORK) --sets films others million
	$(BIN)/python benchmarks/context.py --data "$(DATA)" --store $(WORK) --work $(WORK)
	$(BIN)/python benchmarks/clients.py
	$(BIN)/python benchmarks/bfcl.py --data "$(DATA)"
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/local.py
	$(BIN)/python benchmarks/runtimes.py --agno .venv-peers/bin/python
	$(BIN)/python benchmarks/agent_metaqa.py --data "$(DATA)"
	$(BIN)/python benchmarks/shortlist.py --data "$(DATA)"
	$(BIN)/python benchmarks/deadlines.py --data "$(DATA)"
	$(BIN)/python benchmarks/load.py --data "$(DATA)"
	$(BIN)/python benchmarks/caches.py --data "$(DATA)"
	$(BIN)/python benchmarks/observing.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[$*]"
	touch $@

# The tests of the hosted formats talk to a real llama.cpp server.
.venv/.llama: | $(BIN)/python
	@if command -v llama-server >/dev/null; then touch $@; \
	elif command -v micromamba >/dev/null; then \
		micromamba create -q -y -p "$(CURDIR)/$(LLAMA)" -c conda-forge "llama.cpp=*=cpu*" && touch $@; \
	else echo "Neither llama-server nor micromamba is installed, so the tests that need the server are skipped."; fi

# A real Prometheus scrapes the metrics in one test.
.venv/.prometheus: | $(BIN)/python
	@if command -v prometheus >/dev/null; then touch $@; \
	elif command -v micromamba >/dev/null; then \
		micromamba create -q -y -p "$(CURDIR)/$(PROMETHEUS)" -c conda-forge prometheus && touch $@; \
	else echo "Neither prometheus nor micromamba is installed, so the test that needs it is skipped."; fi

.venv-peers/.ready: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install -q -r $<
	touch $@
