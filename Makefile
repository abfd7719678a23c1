PYTHON ?= python3
SEED ?= 0
BIN := .venv/bin
RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: install demo test test-bounds test-installs test-ecosystem bench pictures

install: .venv/installed-dev

demo: install
	$(BIN)/gravity train quickstart seed=$(SEED) --out $(RUN)
	$(BIN)/gravity evaluate $(RUN) --against greedy --games 10000

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-bounds: install
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/env/games tests/env/envs tests/test_limits.py

test-installs: install
	$(BIN)/pytest tests/installs/test_installs.py

test-ecosystem: install
	$(BIN)/pytest -s tests/installs/test_ecosystem.py

pictures: install
	rm -rf build/pictures docs/pictures/*.gif && mkdir -p build/pictures
	$(BIN)/gravity evaluate champion --against expert --game gaining_gravity --set sets_to_win=1 \
		--games 2 --seed 3 --record build/pictures/gaining-gravity.jsonl
	$(BIN)/gravity evaluate champion --against greedy --game gravity_delta \
		--games 4 --seed 1 --record build/pictures/gravity-delta.jsonl
	for game in gaining-gravity gravity-delta; do \
		$(BIN)/gravity replay build/pictures/$$game.jsonl --gif docs/pictures/$$game.gif; done

bench: .venv/installed-bench
	$(BIN)/python benchmarks/speed.py

.venv/installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[$*]"
	touch $@
