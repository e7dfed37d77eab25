# Each target sets up what it needs: a virtual environment, and opencode in an ignored folder.
PYTHON ?= python3
DIR ?= .
BIN := .venv/bin
OPENCODE_2 := .opencode-bin/2/node_modules/.bin/opencode
OPENCODE_1 := .opencode-bin/1/node_modules/.bin/opencode
# Last on PATH, so that the user's own opencode comes first.
WITH_OPENCODE := PATH="$$PATH:$(CURDIR)/$(dir $(OPENCODE_2))"
ANY_OPENCODE := $(if $(or $(BUZHEN_OPENCODE),$(shell command -v opencode)),,$(OPENCODE_2))

.PHONY: run demo test lint bench screenshots programs

run: .venv/.run $(ANY_OPENCODE)
	@$(WITH_OPENCODE) $(BIN)/buzhen-tui "$(patsubst ~/%,$(HOME)/%,$(DIR))"

demo: .venv/.run $(ANY_OPENCODE)
	@$(WITH_OPENCODE) $(BIN)/buzhen-tui demo

test: .venv/.dev $(OPENCODE_2) $(OPENCODE_1) programs
	$(BIN)/pytest -q -n 3 --dist worksteal $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev $(OPENCODE_2) programs
	PYTHONPATH=tests $(BIN)/python -m bench $(ARGS)

screenshots: .venv/.dev $(OPENCODE_2)
	@sh tests/programs.sh rsvg-convert:librsvg2-bin
	$(WITH_OPENCODE) $(BIN)/python screenshots/make.py

programs:
	@sh tests/programs.sh rg:ripgrep tmux:tmux git:git cargo:cargo cc:gcc \
		$(if $(filter Linux,$(shell uname)),bwrap:bubblewrap)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	@touch $@ .venv/.run

$(OPENCODE_2):
	@sh tests/programs.sh npm:npm
	npm install --no-audit --no-fund --loglevel error --prefix .opencode-bin/2 @opencode/cli@2.2.5

$(OPENCODE_1):
	@sh tests/programs.sh npm:npm
	npm install --no-audit --no-fund --loglevel error --prefix .opencode-bin/1 opencode-ai@1.19.5
