# Needs only Python 3.11 or later, make and git. uv is fetched into .tools/ if it is missing.

PYTHON ?= python3
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo .tools/bin/uv)
FETCH_UV := $(filter .tools/%,$(UV))
BIN := $(or $(UV_PROJECT_ENVIRONMENT),.venv)/bin

# Without saved bytecode, every process that the bot or a test starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow lint chaos bench install install-dev

# The bot if a Slack token is set, otherwise the playground. Any other command: make run ARGS=doctor
run: install
	@exec "$(BIN)/threadtower" $(ARGS)

# Three workers fill two cores, because the fault tests spend much of their time waiting.
test: lint
	"$(BIN)/pytest" -n 3 --dist worksteal -m "not slow" $(ARGS)

test-slow: install-dev
	"$(BIN)/pytest" -n 2 --dist worksteal -m slow $(ARGS)

lint: install-dev
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	"$(BIN)/hadolint" Dockerfile

chaos: install-dev
	"$(BIN)/python" -m tests.chaos $(ARGS)

bench: $(FETCH_UV)
	@$(UV) sync --locked --inexact --group peer
	"$(BIN)/python" -m tests.benchmarks $(ARGS)

install: $(FETCH_UV)
	@$(UV) sync --locked --inexact --no-dev

install-dev: $(FETCH_UV)
	@$(UV) sync --locked --inexact

# Debian's Python may have pip but no venv.
.tools/bin/uv:
	($(PYTHON) -m venv .tools && .tools/bin/python -m pip install --quiet --disable-pip-version-check uv) \
		|| (rm -rf .tools && $(PYTHON) -m pip install --quiet --target .tools uv)
