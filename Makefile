PYTHON ?= python3
PREFIX ?= $(HOME)/.local
# Such as semantic,openai.
EXTRAS ?=
# Not in the checkout, since PostgreSQL runs as another user when the tests run as root.
SERVERS ?= /tmp/smith-servers
BIN := .venv/bin
# Tests often wait for a daemon, so even two cores keep three of them busy.
PYTEST := $(BIN)/pytest -n 3
APP := $(PREFIX)/share/smith
CHECK_PYTHON = $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "smith needs Python 3.11 or later: try make PYTHON=python3.12")'
# The tests start thousands of processes, and each would compile smith anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow test-hub test-package bench-hub servers lint format docs bench stress picture install uninstall clean

run: .venv/.ready
	@$(BIN)/python examples/demo.py

test: .venv/.ready-dev
	$(PYTEST) --dist worksteal -m 'not slow'

test-slow: .venv/.ready-dev
	$(PYTEST) --dist worksteal -m slow

# It needs PostgreSQL, Redis and MongoDB, from the PATH or else from conda-forge.
test-hub: .venv/.ready-dev servers
	SMITH_TEST_HUB=1 PATH="$(SERVERS)/bin:$$PATH" $(PYTEST) --dist loadgroup tests/hub

# ARGS names other Pythons to try it on.
test-package: .venv/.ready-dev
	$(BIN)/pip install --quiet build
	$(BIN)/python scripts/try_package.py $(ARGS)

bench-hub: .venv/.ready-dev servers
	PATH="$(SERVERS)/bin:$$PATH" PYTHONPATH=tests $(BIN)/python bench/hub.py $(ARGS)

servers:
	@export PATH="$(SERVERS)/bin:$$PATH"; \
	for program in initdb postgres redis-server mongod; do command -v $$program >/dev/null || missing=1; done; \
	[ -z "$$missing" ] || micromamba create -y -q -p "$(SERVERS)" -c conda-forge postgresql redis-server mongodb

lint: .venv/.ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installed as users have it, since an editable install starts more slowly.
bench:
	$(PYTHON) -m venv .bench/smith
	rm -rf build
	.bench/smith/bin/pip install --quiet --constraint constraints.txt .
	.bench/smith/bin/python bench/run.py $(ARGS)

# atheris has no build for some systems. Then its trial says that it was not run.
stress: .venv/.ready-dev
	-$(BIN)/pip install --quiet --only-binary :all: atheris
	$(BIN)/python -m stress $(ARGS)

docs: .venv/.ready-dev
	$(BIN)/python scripts/protocol_page.py
	$(BIN)/python scripts/commands_page.py
	$(BIN)/python scripts/surface.py

picture: .venv/.ready
	$(BIN)/python examples/picture.py

format: .venv/.ready-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# An environment of its own, so that smith outlives this checkout and touches no other program's packages.
install:
	@$(CHECK_PYTHON)
	$(PYTHON) -m venv "$(APP)"
	rm -rf build
	"$(APP)/bin/pip" install --quiet --constraint constraints.txt '.$(if $(EXTRAS),[$(EXTRAS)])'
	mkdir -p "$(PREFIX)/bin"
	ln -sf "$(APP)/bin/smith" "$(APP)/bin/smithd" "$(PREFIX)/bin/"
	@if [ -z "$$SMITH_SOCKET" ] && "$(APP)/bin/smith" daemon status >/dev/null 2>&1; then \
	"$(APP)/bin/smith" daemon restart >/dev/null && echo "Restarted the daemon, which still ran the old code."; fi
	@echo "Installed $(PREFIX)/bin/smith"
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; \
	*) echo 'That folder is not on your PATH. Add to your shell profile: export PATH="$(PREFIX)/bin:$$PATH"' ;; esac

uninstall:
	@if [ -x "$(APP)/bin/smith" ]; then "$(APP)/bin/python" -P -m smithd.cli.uninstall || \
	echo "Your agents' settings and the login service may still name smith: take it out of them by hand."; fi
	rm -rf "$(APP)" "$(PREFIX)/bin/smith" "$(PREFIX)/bin/smithd"
	@echo "Removed smith. Your history is still in $${SMITH_HOME:-$$HOME/.smith}."

clean:
	rm -rf .venv .bench build dist *.egg-info

$(BIN)/python:
	@$(CHECK_PYTHON)
	$(PYTHON) -m venv .venv

.venv/.ready: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.ready-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.ready
