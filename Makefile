# Every target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python$(shell cat .python-version)
# The tests start Titra many times.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint bench pins

demo: .venv/train.done
	$(BIN)/titra demo $(ARGS)

test: .venv/dev.done
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/dev.done
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev.done
	$(BIN)/python -m benchmarks $(ARGS)

# Pin the newest versions that pyproject.toml allows.
pins:
	rm -rf .venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[train,cluster,dev]"
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

.venv/train.done: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[train]"
	touch $@

.venv/dev.done: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[train,cluster,dev]"
	touch $@ .venv/train.done

$(BIN)/pip:
	$(PYTHON) -m venv .venv
