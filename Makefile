PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]" --editable plugins/timnet --editable plugins/tensor_fusion
	touch $@

run: install
	$(BIN)/emotion fit --model restcn_fda --out runs/demo --overwrite
	$(BIN)/emotion predict runs/demo \
		"$$($(BIN)/python -c 'import emotion; print(emotion.read_corpus("demo").utterances[0].audio)')"

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist worksteal
