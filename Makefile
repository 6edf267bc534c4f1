PYTHON ?= python3
BIN := .venv/bin
TOOLS := .tools
# Tests of the editors drive real ones. They come from conda-forge when micromamba is there to fetch them.
PROGRAMS := $(if $(shell command -v micromamba),$(TOOLS)/nvim $(TOOLS)/code-server $(TOOLS)/lua)
NODE := $(if $(shell command -v npm),editors/vscode/node_modules $(TOOLS)/omp)

.PHONY: demo test lint tools install vscode bench eval agents

demo: .venv/.installed
	@log="$${SESSION:-examples/session.jsonl}"; case "$$log" in "~/"*) log="$$HOME/$${log#??}";; esac; \
		$(BIN)/baton handoff --no-model "$$log"

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

lint: tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports
ifneq ($(NODE),)
	cd editors/vscode && npm run --silent check
else
	@echo "Skipped the extension's checks: npm is missing" && test -z "$$CI"
endif
ifneq ($(PROGRAMS),)
	$(TOOLS)/lua/bin/stylua --check editors/nvim
	VIMRUNTIME=$(CURDIR)/$(TOOLS)/nvim/share/nvim/runtime $(TOOLS)/lua/bin/lua-language-server \
		--check editors/nvim --logpath $(TOOLS)/lua/log
else
	@echo "Skipped the plugin's checks: micromamba is missing" && test -z "$$CI"
endif

tools: .venv/.developed $(PROGRAMS) $(NODE)

# The link follows this clone, so a pull upgrades it.
install: .venv/.installed
	mkdir -p "$(HOME)/.local/bin"
	test -e "$(HOME)/.local/bin/baton" || ln -sf "$(CURDIR)/$(BIN)/baton" "$(HOME)/.local/bin/baton"

vscode: install editors/vscode/node_modules
	cd editors/vscode && npm run install-extension

bench: tools
	$(BIN)/python -m tests.bench $(ARGS)

eval: .venv/.developed
	$(BIN)/python -m tests.eval $(ARGS)

agents: tools $(TOOLS)/agents $(TOOLS)/acpx
	$(BIN)/python -m tests.agents $(ARGS)

# Installing talks on standard error, so that `make demo > handoff.md` holds the document alone.
.venv/.installed: pyproject.toml
	@echo "Installing Baton into .venv" >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable . >&2
	@touch $@

.venv/.developed: .venv/.installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@

$(TOOLS)/nvim $(TOOLS)/code-server:
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge $(@F)

$(TOOLS)/lua:
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge stylua lua-language-server

# oh-my-pi is the peer that exports are tested with and that the benchmark runs beside.
$(TOOLS)/omp:
	npm install --silent --no-package-lock --prefix $@.partial @oh-my-pi/pi-coding-agent@18.2.3 bun@1.5.0
	mv $@.partial $@

# Other vendors' agents contact their makers, so even their install scripts run with loopback alone.
$(TOOLS)/agents:
	npm install --silent --no-package-lock --ignore-scripts --prefix $@.partial @anthropic-ai/claude-code@2.1.358 \
		@openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5 @earendil-works/pi-coding-agent@1.11.0 \
		@agentclientprotocol/claude-agent-acp@0.117.1 @agentclientprotocol/codex-acp@2.14.1
	unshare --net --map-root-user npm rebuild --silent --prefix $@.partial @anthropic-ai/claude-code opencode-ai
	mv $@.partial $@

$(TOOLS)/acpx:
	npm install --silent --no-package-lock --ignore-scripts --prefix $@.partial acpx@0.19.1
	mv $@.partial $@

editors/vscode/node_modules: editors/vscode/package.json
	cd editors/vscode && npm install --silent --no-package-lock
	@touch $@
