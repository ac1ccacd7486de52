PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

.PHONY: demo install test test-slow lint bench bench-quality leaderboard publish

demo: install
	$(BIN)/zoo sample cgan.fashion -n 100 --out demo.png

install: $(VENV)/.installed

test: $(VENV)/.installed-dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.installed-dev
	$(PYTEST) -m slow

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks.speed

bench-quality: install
	$(BIN)/python -m benchmarks.quality runs/quality

leaderboard: install
	$(BIN)/python -m benchmarks.rescore --pictures "$${PICTURES:-.}"
	$(BIN)/zoo leaderboard --html runs/leaderboard.html

publish: install
	@: "$${NAMESPACE:?give a Hub user or organisation, as in make publish NAMESPACE=your-name}"
	@for card in model_cards/*; do \
		$(BIN)/zoo push "$$card" "$$NAMESPACE/$${card##*/}" $(if $(filter yes,$(PUBLIC)),--public) || exit; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.installed
