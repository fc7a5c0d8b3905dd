PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test soak lint firmware schema clean

demo: .venv/.installed
	$(BIN)/sxmctl demo $(ARGS)

# The end-to-end tests mostly wait, so three at a time suit even two cores.
test: .venv/.installed-dev
	$(BIN)/pytest -n 3 $(ARGS)

# Seeded random faults against the safety invariants. The tests run the first few.
SCENARIOS ?= 10000
soak: .venv/.installed
	$(BIN)/python firmware/tests/campaign.py $(SCENARIOS)

lint: .venv/.installed-dev .mpy-stubs/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --config-file firmware/mypy.ini
	$(BIN)/lint-imports --no-cache

# Bytecode, because a Pico cannot compile the source within its watchdog's two seconds.
firmware: .venv/.installed-dev
	rm -rf build/firmware
	for source in $$(find firmware/sxmfw protocol/sxmproto -name '*.py'); do \
		name=$${source#*/}; \
		mkdir -p build/firmware/$$(dirname $$name); \
		$(BIN)/mpy-cross -s $$name -o build/firmware/$${name%.py}.mpy $$source || exit 1; \
	done
	cp firmware/boot.py firmware/main.py build/firmware/

schema: .venv/.installed
	$(BIN)/sxmctl profile schema > host-daemon/sxmctl/profiles/board.schema.json

clean:
	rm -rf .venv .mpy-stubs .micropython build dist

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) -e '.[dev]'
	touch $@

# Kept out of the environment, where they would hide CPython's own library from mypy.
.mpy-stubs/.installed: .venv/.installed
	$(INSTALL) --upgrade --target .mpy-stubs micropython-rp2-rpi_pico-stubs
	touch $@
