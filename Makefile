PYTHON ?= python3
SWEEP ?= sweeps/lowresource.yaml
BIN := .venv/bin

.PHONY: install install-s3 sweep test test-all lint

install: .venv/installed

# torch goes first and at its tested version, so that no other package pulls in a different one.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $$(grep '^torch==' constraints.txt)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,s3]'
	touch $@

# SeaweedFS, the S3 server of the tests. Without it they are skipped.
install-s3: .venv/s3/bin/weed

.venv/s3/bin/weed: | install
	micromamba create --quiet --yes --prefix .venv/s3 --channel conda-forge --override-channels seaweedfs

sweep: install
	$(BIN)/python launch/sweep.py $(SWEEP) $(ARGS)

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not slow'

test-all: test
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
