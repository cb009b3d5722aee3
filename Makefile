PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

PYTEST := $(BIN)/pytest --dist loadgroup --no-loadscope-reorder

# Many tests start Python. Without bytecode, each would compile every library that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo compose test quick lint bench faults generate constraints

demo: .venv/product
	$(BIN)/callproof demo

compose: .env
	docker compose up --detach

SECRETS := WRITER_PASSWORD READER_PASSWORD GRAFANA_PASSWORD CALLPROOF_GATEWAY_TOKEN \
	CALLPROOF_SERVE_TOKEN CALLPROOF_DIGEST_KEY
.env:
	@umask 077; $(PYTHON) -c 'import secrets, sys; [print(f"{n}={secrets.token_hex(24)}") for n in sys.argv[1:]]' \
		$(SECRETS) > $@

test: .venv/dev mcp1 .cache/frameworks/ready
	$(PYTEST) -n 4

quick: .venv/dev mcp1
	$(PYTEST) -n 2 -m 'not slow'

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Runs them all, and fails at the end if any missed a target.
BENCHMARKS ?= worker memory claims masking emitter dashboards
bench: .venv/dev
	@status=0; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || status=1; done; \
	exit $$status

faults: .venv/dev
	$(BIN)/python -m tests.faults

generate: .venv/dev
	$(BIN)/python -m callproof_schemas.generate
	$(BIN)/ruff format --quiet schemas/callproof_schemas/records.py
	$(BIN)/python docs/generate.py

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal \
		--python-version 3.11 --no-header --no-annotate --output-file constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

.venv/product: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --constraint constraints.txt --editable '.[all]'
	@touch $@

.venv/dev: .venv/product
	$(INSTALL) --constraint constraints.txt --group dev
	@touch $@

# MCP 1.x cannot share an environment with 2.x, so its tests find it here.
.PHONY: mcp1
mcp1: .cache/mcp1/mcp-1.30.0.dist-info

.cache/mcp1/mcp-1.30.0.dist-info: | $(BIN)/uv
	$(INSTALL) --target .cache/mcp1 --no-deps \
		mcp==1.30.0 httpx-sse==0.4.3 pydantic-settings==2.16.4 python-dotenv==1.2.4

# These frameworks take 700 MB, so only `make test` installs them, and apart from the rest.
.cache/frameworks/ready: pyproject.toml tests/frameworks/constraints.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .cache/frameworks
	$(BIN)/uv pip install --quiet --python .cache/frameworks/bin/python --editable . \
		--constraint tests/frameworks/constraints.txt \
		claude-agent-sdk google-adk litellm pydantic-ai-slim pytest pytest-timeout
	@touch $@
