PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs benchmarks benchmark-endurance benchmark-quality rivals

demo: $(VENV)/.installed
	$(BIN)/river-cshift demo

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

# ARGS=--quick needs no data and no rivals, and leaves the published results alone.
# The long stream keeps one core busy, so it runs beside the others. Speed is measured alone.
benchmarks: $(VENV)/.installed-dev $(if $(filter --quick --render,$(ARGS)),,rivals)
	$(MAKE) --jobs 2 benchmark-endurance benchmark-quality
	$(BIN)/python -m benchmarks.speed $(ARGS)

benchmark-endurance:
	$(BIN)/python -m benchmarks.endurance $(ARGS)

benchmark-quality:
	for name in loop lender verdicts shift detection labels tracks papers; do \
		$(BIN)/python -m benchmarks.$$name $(ARGS) || exit 1; \
	done

rivals: $(VENV)/.installed-rivals $(foreach name,nannyml evidently mcgrad,.venv-$(name)/.installed)

$(VENV)/.installed-rivals: $(VENV)/.installed-dev
	$(BIN)/python -m pip install --quiet --editable ".[benchmarks]"
	touch $@

# These rivals need older or heavier libraries than the package does.
.venv-%/.installed: benchmarks/outside/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $< joblib pyarrow threadpoolctl
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.installed
