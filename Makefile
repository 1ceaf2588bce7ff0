# Everything goes into .venv, so nothing here needs root.
PYTHON ?= python3
ARGS ?= kernel=tiled memory=pinned size=2048
VENV := .venv/bin

.PHONY: run test lint

run: .venv/.ready
	$(VENV)/python -m runner $(ARGS)

test: .venv/.dev
	$(VENV)/python -m pytest --numprocesses=2

lint: .venv/.dev
	$(VENV)/ruff check .
	$(VENV)/ruff format --check .
	$(VENV)/mypy
	$(VENV)/lint-imports

# Where no OpenCL driver answers, the cpu extra brings one.
.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(VENV)/python -m pip install --quiet --editable .
	$(VENV)/python -m runner devices >/dev/null 2>&1 || $(VENV)/python -m pip install --quiet --editable ".[cpu]"
	$(VENV)/python -m runner devices
	touch $@

.venv/.dev: .venv/.ready
	$(VENV)/python -m pip install --quiet --editable ".[dev]"
	touch $@
