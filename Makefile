PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PROTOS ?= $(wildcard proto/tieline_proto/*.proto)
STUBS ?= proto

.PHONY: demo quick test lint docs stubs bench soak fuzz mutate simulate

demo: $(READY)
	$(BIN)/tieline demo

quick: lint
	$(BIN)/pytest -q -n 2 -m "not processes" tests/rules tests/node tests/sync

test: $(READY)
	$(BIN)/pytest -n 3 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/python -m tests.release.commands
	$(BIN)/python -m tests.release.tutorial

stubs: $(READY)
	$(BIN)/python -m grpc_tools.protoc -Iproto --python_out=$(STUBS) --grpc_python_out=$(STUBS) \
	  --plugin=$(BIN)/protoc-gen-mypy --mypy_out=quiet:$(STUBS) \
	  --plugin=$(BIN)/protoc-gen-mypy_grpc --mypy_grpc_out=quiet:$(STUBS) $(PROTOS)

bench: $(READY)
	$(BIN)/python -m bench

soak: $(READY)
	$(BIN)/python -m bench.soak

fuzz: $(READY)
	$(BIN)/pip install --quiet atheris coverage
	$(BIN)/python -m tests.fuzz

mutate: $(READY)
	$(BIN)/python -m tests.mutation

HISTORIES ?= 10000
simulate: $(READY)
	$(BIN)/python -m tests.simulation --histories $(HISTORIES)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.2'
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
