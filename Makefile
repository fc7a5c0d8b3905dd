PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test test-vm soak soak-faults soak-day lint firmware schema drawings clean
.PHONY: bench bench-daemon bench-fans bench-governor bench-chip bench-doctor

demo: .venv/.installed
	$(BIN)/sxmctl demo $(ARGS)

# The end-to-end tests mostly wait, so four at a time suit even two cores.
test: .venv/.installed-dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest -n 4 $(ARGS)

# Debian 13 in QEMU. The tests share one guest, so they run one at a time.
test-vm: .venv/.installed-dev
	$(BIN)/pytest tools/vm/tests $(ARGS)

soak: soak-faults soak-day

# Seeded random faults against the safety invariants. The tests run the first few.
SCENARIOS ?= 10000
soak-faults: .venv/.installed
	$(BIN)/python -m campaigns.campaign expander $(SCENARIOS)
	$(BIN)/python -m campaigns.campaign bought $(SCENARIOS)
	$(BIN)/python -m campaigns.campaign pcb $(SCENARIOS)

soak-day: .venv/.installed-dev
	$(BIN)/python -m campaigns.soak $(ARGS)

lint: .venv/.installed-dev .mpy-stubs/.installed node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --config-file firmware/mypy.ini
	$(BIN)/lint-imports --no-cache
	node_modules/.bin/eslint --max-warnings 0 host-daemon/sxmctl/dashboard
	node_modules/.bin/tsc

# What a first flash stores, as files, for `mpremote cp -r build/firmware/* :`.
firmware: .venv/.installed
	rm -rf build/firmware
	$(BIN)/python -c "import pathlib, sxmctl.flashing.bundle as bundle, sxmsim.flash as flash; \
		flash.write_files(pathlib.Path('build/firmware'), bundle.installed_files(compiled=True))"

# Each part fails if it misses a target, and the others still run.
bench:
	$(MAKE) --keep-going bench-daemon bench-fans bench-governor bench-chip bench-doctor

bench-daemon: .venv/.installed
	PYTHONPATH=tools $(BIN)/python -m benchmarks.daemon_cost $(ARGS)

bench-doctor: .venv/.installed
	PYTHONPATH=tools $(BIN)/python -m benchmarks.doctor_scaling

bench-fans: .venv/.installed
	PYTHONPATH=tools $(BIN)/python -m benchmarks.fan_control $(ARGS)

bench-governor: .venv/.installed
	PYTHONPATH=tools $(BIN)/python -m benchmarks.governor $(ARGS)

bench-chip: .venv/.installed-dev
	SXMCTL_MICROPYTHON_UF2="$${SXMCTL_MICROPYTHON_UF2:-$$(tools/build_runtime.sh)}" \
		PYTHONPATH=tools $(BIN)/python -m benchmarks.chip_budget $(ARGS)

schema: .venv/.installed
	$(BIN)/sxmctl profile schema > host-daemon/sxmctl/profiles/board.schema.json

drawings: .venv/.installed-dev
	PYTHONPATH=tools $(BIN)/python -m sxmtest.wiring_docs
	PYTHONPATH=tools $(BIN)/python -m circuits

clean:
	rm -rf .venv .mpy-stubs .micropython node_modules build dist

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) -e '.[dev]'
	touch $@

node_modules/.installed: package.json
	npm install --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@

# Kept out of the environment, where they would hide CPython's own library from mypy.
.mpy-stubs/.installed: .venv/.installed
	$(INSTALL) --upgrade --target .mpy-stubs micropython-rp2-rpi_pico-stubs
	touch $@
