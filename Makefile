PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
PARALLEL := --numprocesses auto --dist loadgroup
# A third process fills the moments in which the others wait for a server to stop.
QUICK := --numprocesses 3 --dist worksteal --quick

.PHONY: demo test quick quick-newest quick-lowest lint lint-js test-js bench pins

demo: $(VENV)/.product
	$(BIN)/archiver publish examples/events.jsonl demo --title "Tidewatch project archive"
	$(BIN)/archiver verify demo
	@echo
	@echo "To open it, run: $(BIN)/archiver preview demo"

test: $(VENV)/.dev
	$(BIN)/pytest $(PARALLEL) $(ARGS)

# The quick tests need no browser, no S3 server and no waiting. The lengthy ones are left out, to stay within a minute.
quick: $(VENV)/.dev
	$(BIN)/pytest $(QUICK) -m "not lengthy" $(ARGS)

# These two run the quick tests, the lengthy ones included, at the edges of what pyproject.toml allows.
quick-newest:
	$(PYTHON) -m venv --clear build/newest
	build/newest/bin/pip install --quiet --editable ".[quick]"
	build/newest/bin/pytest $(QUICK) -W error::DeprecationWarning $(ARGS)

quick-lowest:
	$(PYTHON) -m venv --clear build/lowest
	grep -oE '"[a-z0-9-]+>=[0-9.]+' pyproject.toml | tr -d '"' | sed 's/>=/==/' > build/lowest/constraints.txt
	build/lowest/bin/pip install --quiet --constraint build/lowest/constraints.txt --editable ".[quick]"
	build/lowest/bin/pytest $(QUICK) $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The checks of the site's JavaScript need Node.js 18.18 or later. The site itself does not.
lint-js: node_modules/.package-lock.json
	npm run --silent lint

test-js:
	npm test --silent

bench: $(VENV)/.dev $(VENV)/.bench
	$(BIN)/python -m tests.bench $(ARGS)

# Move every pin to the newest version that fits.
pins:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet ".[dev,bench]"
	build/pins/bin/pip list --format=freeze --exclude archiver --exclude pip --exclude setuptools > constraints.txt

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --no-audit --no-fund

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[$*]"
	@touch $@
