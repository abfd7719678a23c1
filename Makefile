PYTHON ?= python3
SEED ?= 0
BIN := .venv/bin
RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)

# pip would take a minute to compile all that it installs. Python compiles only what is used.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo docs test test-bounds test-installs test-ecosystem bench pictures

install: .venv/installed-dev
	$(BIN)/python -m compileall -qq -j0 .venv/lib || true  # some packages ship files that are no Python

demo: .venv/installed-train
	$(BIN)/gravity train quickstart seed=$(SEED) --out $(RUN)
	$(BIN)/gravity evaluate $(RUN) --against greedy --games 10000

docs: .venv/installed-dev
	$(BIN)/python -m mkdocs build --strict

test: .venv/installed-dev docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy & types=$$!; \
		OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile; tests=$$?; \
		wait $$types && exit $$tests

test-bounds: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/env/games tests/env/envs tests/test_limits.py

test-installs: .venv/installed-dev
	$(BIN)/pytest tests/installs/test_installs.py

test-ecosystem: .venv/installed-dev
	$(BIN)/pytest -s tests/installs/test_ecosystem.py

pictures: .venv/installed-dev
	rm -rf build/pictures docs/pictures/*.gif && mkdir -p build/pictures
	$(BIN)/gravity evaluate champion --against expert --game gaining_gravity --set sets_to_win=1 \
		--games 2 --seed 3 --record build/pictures/gaining-gravity.jsonl
	$(BIN)/gravity evaluate champion --against greedy --game gravity_delta \
		--games 4 --seed 1 --record build/pictures/gravity-delta.jsonl
	for game in gaining-gravity gravity-delta; do \
		$(BIN)/gravity replay build/pictures/$$game.jsonl --gif docs/pictures/$$game.gif; done
	$(BIN)/python -m tools.page_pictures
	$(BIN)/python -m tools.plane_pictures
	$(BIN)/python -m tools.guide_pictures

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.speed

.venv/installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[$*]"
	@touch $@ .venv/installed-train  # each of the extras here includes that one
