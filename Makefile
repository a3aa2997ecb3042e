PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench check-install check-oldest check-portable

demo: .venv/has-base
	$(BIN)/halfseen fit classes example:gss82 --k 1-4 --out demo.model --report demo.html
	@echo "The report is demo.html."

test: .venv/has-test
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY names areas or cases, as in: make bench ONLY=classes.iteration
bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

# The checks before a release work in SCRATCH, outside the checkout. For two of them, ONLY names tests.
SCRATCH ?= $(or $(TMPDIR),/tmp)/halfseen-checks
INSTALL = $(SCRATCH)/$@/bin/pip install --quiet --no-compile

# Each family's main job from a wheel without extras, or with FROM=git+file://$PWD from the last commit.
check-install:
	$(PYTHON) -m venv --clear $(SCRATCH)/$@
	$(SCRATCH)/$@/bin/pip wheel --quiet --no-deps --wheel-dir $(SCRATCH)/$@ .
	$(INSTALL) $(or $(FROM),$(SCRATCH)/$@/*.whl)
	cd $(SCRATCH)/$@ && PATH="$$PWD/bin:$$PATH" sh "$(CURDIR)/tests/product/main_jobs.sh"

# The tests, with each dependency at its lower bound.
check-oldest:
	$(PYTHON) -m venv --clear $(SCRATCH)/$@
	grep -oE '"[^" ]+>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > $(SCRATCH)/$@/oldest.txt
	$(INSTALL) --constraint $(SCRATCH)/$@/oldest.txt '.[test]'
	$(SCRATCH)/$@/bin/pytest -q $(ONLY)

# The tests, with the kernels compiled for processors without AVX2 and without AVX-512.
check-portable: .venv/has-test
	for cpu in generic haswell; do \
	    NUMBA_CPU_NAME=$$cpu NUMBA_CPU_FEATURES= NUMBA_CACHE_DIR=$(SCRATCH)/$$cpu $(BIN)/pytest -q $(ONLY) || exit; \
	done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@
