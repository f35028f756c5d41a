PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo lint site studies test

demo: .venv/installed
	@mkdir -p build
	$(BIN)/mixwell fit src/mixwell/datasets/penguins.csv --target body_mass_g --out build/penguins.mixwell --seed 0
	$(BIN)/mixwell predict build/penguins.mixwell examples/new_penguins.csv

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The demo compiles, on the idle core, what both of pytest's workers would otherwise compile.
test: .venv/installed-dev
	$(MAKE) -j2 lint demo
	$(BIN)/pytest -q -n 2 --dist loadfile

site: .venv/installed-site
	$(BIN)/mkdocs build

studies: .venv/installed-studies
	$(BIN)/python tools/studies.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-site: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[site]"
	@touch $@ .venv/installed

.venv/installed-studies: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[studies]"
	@touch $@ .venv/installed

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev,site]"
	@touch $@ .venv/installed .venv/installed-site
