PYTHON ?= python3
SEED ?= 0
BIN := .venv/bin
RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: install demo test bench

install: .venv/installed-dev

demo: install
	$(BIN)/gravity train quickstart seed=$(SEED) --out $(RUN)
	$(BIN)/gravity evaluate $(RUN) --against greedy --games 10000

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

bench: .venv/installed-bench
	$(BIN)/python benchmarks/speed.py

.venv/installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
