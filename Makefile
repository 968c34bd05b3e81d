PYTHON ?= python3
PREFIX ?= $(HOME)/.local
# Such as semantic,openai.
EXTRAS ?=
# Not in the checkout, since PostgreSQL runs as another user when the tests run as root.
SERVERS ?= /tmp/smith-servers
AGENTS ?= /tmp/smith-agents
AGENT_PACKAGES := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 \
	opencode-ai@1.19.5 @earendil-works/pi-coding-agent@1.11.0
AGENTS_PATH = $(AGENTS)/node_modules/.bin:$(AGENTS)/node/bin:$$PATH
BIN := .venv/bin
# Tests often wait for a daemon, so even two cores keep several of them busy.
PYTEST := $(BIN)/pytest
APP := $(PREFIX)/share/smith
ENVIRONMENT := $(dir $(lastword $(MAKEFILE_LIST)))scripts/environment.py
# An environment that works keeps its Python, unless PYTHON names another version.
PREPARE = $(PYTHON) $(ENVIRONMENT) prepare "$(1)" $(if $(filter file,$(origin PYTHON)),,--this-python)
# The tests start thousands of processes, and each would compile smith anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow test-hub test-agents test-package bench-hub bench-replay bench-history bench-blame servers agents lint format docs bench stress picture install uninstall clean FORCE

run: .venv/.ready
	@$(BIN)/python examples/demo.py

test: .venv/.ready-dev
	$(PYTEST) -n 4 --dist worksteal -m 'not slow'

test-slow: .venv/.ready-dev
	$(PYTEST) -n 3 --dist worksteal -m slow

# It needs PostgreSQL, Redis and MongoDB, from the PATH or else from conda-forge.
test-hub: .venv/.ready-dev servers
	SMITH_TEST_HUB=1 PATH="$(SERVERS)/bin:$$PATH" $(PYTEST) -n 3 --dist loadgroup tests/hub

# ARGS goes to pytest, such as -k codex.
test-agents: .venv/.ready-dev agents
	SMITH_TEST_AGENTS=1 PATH="$(AGENTS_PATH)" $(PYTEST) -n 2 --dist worksteal tests/agents $(ARGS)

# ARGS names other Pythons to try it on.
test-package: .venv/.ready-dev
	$(BIN)/pip install --quiet build uv
	$(BIN)/python scripts/try_package.py $(ARGS)

bench-hub: .venv/.ready-dev servers
	PATH="$(SERVERS)/bin:$$PATH" PYTHONPATH=tests $(BIN)/python bench/hub.py $(ARGS)

servers:
	@export PATH="$(SERVERS)/bin:$$PATH"; \
	for program in initdb postgres redis-server mongod; do command -v $$program >/dev/null || missing=1; done; \
	[ -z "$$missing" ] || micromamba create -y -q -p "$(SERVERS)" -c conda-forge postgresql redis-server mongodb

# pi needs Node 22.19 or later, from the PATH or else from conda-forge.
agents:
	@export PATH="$(AGENTS_PATH)"; mkdir -p "$(AGENTS)"; \
	node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 1000 + +b < 22019 ? 1 : 0)' 2>/dev/null || \
	micromamba create -y -q -p "$(AGENTS)/node" -c conda-forge nodejs=24
	@export PATH="$(AGENTS_PATH)"; [ "$$(cat "$(AGENTS)/installed" 2>/dev/null)" = "$(AGENT_PACKAGES)" ] || { \
	npm install --prefix "$(AGENTS)" --save-exact --no-package-lock --no-audit --no-fund $(AGENT_PACKAGES) && \
	echo "$(AGENT_PACKAGES)" > "$(AGENTS)/installed"; }

lint: .venv/.ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installed as users have it, since an editable install starts more slowly. LOGS adds real logs.
bench:
	@$(call PREPARE,.bench/smith)
	rm -rf build
	.bench/smith/bin/pip install --quiet --constraint constraints.txt .
	.bench/smith/bin/python bench/run.py $(if $(LOGS),--logs "$(LOGS)") $(ARGS)

# LOGS is a folder with agents' logs.
bench-history: .venv/.ready-dev
	$(BIN)/python bench/questions.py "$(LOGS)" $(ARGS)

bench-blame: .venv/.ready-dev
	$(BIN)/python bench/blame.py "$(LOGS)" $(ARGS)

bench-replay: .venv/.ready-dev
	$(BIN)/python bench/replay.py "$(LOGS)" $(ARGS)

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
	@$(call PREPARE,$(APP))
	rm -rf build
	"$(APP)/bin/pip" install --quiet --constraint constraints.txt '.$(if $(EXTRAS),[$(EXTRAS)])'
	@"$(APP)/bin/python" $(ENVIRONMENT) restore "$(APP)"
	mkdir -p "$(PREFIX)/bin"
	ln -sf "$(APP)/bin/smith" "$(APP)/bin/smithd" "$(PREFIX)/bin/"
	@if [ -z "$$SMITH_SOCKET" ] && "$(APP)/bin/smith" daemon status >/dev/null 2>&1; then \
	"$(APP)/bin/smith" daemon restart >/dev/null && echo "Restarted the daemon, which still ran the old code."; fi
	@echo "Installed $(PREFIX)/bin/smith"
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; \
	*) echo 'That folder is not on your PATH. Add to your shell profile: export PATH="$(PREFIX)/bin:$$PATH"' ;; esac

uninstall:
	@if "$(APP)/bin/python" -P -c 'import smithd' 2>/dev/null; then "$(APP)/bin/python" -P -m smithd.cli.uninstall; \
	elif [ -f "$(APP)/pyvenv.cfg" ]; then $(PYTHON) $(ENVIRONMENT) uninstall "$(APP)"; fi || \
	echo "Your agents' settings and the login service may still name smith: take it out of them by hand."
	rm -f "$(PREFIX)/bin/smith" "$(PREFIX)/bin/smithd"
	@# SMITH_HOME may lie in that folder.
	@if [ -z "$$(find "$(APP)" -name smith.db 2>/dev/null)" ]; then rm -rf "$(APP)"; \
	else cd "$(APP)" && rm -rf bin include lib lib64 pyvenv.cfg .replaced; fi
	@echo "Removed smith. Your history is still in $${SMITH_HOME:-$$HOME/.smith}."

clean:
	rm -rf .venv .bench build dist *.egg-info

# It is written anew with the environment, and then all is installed again.
.venv/pyvenv.cfg: FORCE
	@$(call PREPARE,.venv)

.venv/.ready: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@$(BIN)/python $(ENVIRONMENT) restore .venv
	@touch $@

.venv/.ready-dev: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@$(BIN)/python $(ENVIRONMENT) restore .venv
	@touch $@ .venv/.ready
