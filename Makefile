export PATH := $(PATH):$(CURDIR)/.tools/bin
RUN := exec uv run --frozen

ifeq ($(OS),Windows_NT)
$(error On Windows, OpenHer runs only inside WSL 2. Run `wsl --install`, open Ubuntu, and clone it there)
endif

.PHONY: run test chaos lint format bench reflex pictures uv

run: uv  ## Start everything. Flags go in ARGS, such as ARGS="--port 9000".
	@$(RUN) --no-dev $(if $(EXTRA),--extra $(EXTRA)) openher up $(ARGS)

test: uv
	@$(RUN) pytest -n 2 --dist loadfile $(ARGS)

chaos: uv  ## The long set of faults, with real servers.
	@$(RUN) pytest -m chaos $(ARGS)

lint: uv
	@$(RUN) ruff format --check .
	@$(RUN) ruff check .
	@$(RUN) mypy
	@$(RUN) lint-imports --no-cache

format: uv
	@$(RUN) ruff format .
	@$(RUN) ruff check --fix .

bench: uv
	@$(RUN) python -m benchmarks $(ARGS)

reflex: uv  ## Fit the reflex to its examples again, and report on the held-out ones.
	@$(RUN) python -m training.fit
	@$(RUN) python -m training.report
	@$(RUN) python -m training.fit_statements

pictures: uv  ## Draw the pictures in the docs from the code.
	@$(RUN) python -m docs.pictures.draw
	@$(RUN) python -m docs.pictures.screenshots

uv:
	@command -v uv >/dev/null || sh scripts/install-uv.sh .tools
