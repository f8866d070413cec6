PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: install run test test-floors gpu-check

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --no-compile --editable ".[dev]" --editable plugins/timnet --editable plugins/tensor_fusion
	-$(BIN)/python -m compileall -qq -j0 .venv/lib emotion  # on every core; some packages ship files that do not compile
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

# The tests, with the oldest release of each dependency that pyproject.toml allows.
test-floors:
	$(PYTHON) -m venv .venv-floors
	.venv-floors/bin/python -m pip install uv
	.venv-floors/bin/uv pip compile pyproject.toml --resolution lowest-direct --no-deps --python .venv-floors \
		--output-file .venv-floors/floors.txt
	.venv-floors/bin/uv pip install --compile-bytecode --python .venv-floors --constraint .venv-floors/floors.txt \
		--editable ".[dev]" --editable plugins/timnet --editable plugins/tensor_fusion
	.venv-floors/bin/pytest --numprocesses 2 --dist worksteal

gpu-check: install
	$(BIN)/python tools/gpu_check.py
