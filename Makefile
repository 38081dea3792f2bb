PYTHON ?= python3
SCRATCH ?= examples/scratch
PORT ?= 8080
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: run ui test test-all lint benchmark

run: .venv/installed
	@$(BIN)/python -P -m benchtrail.airflow.local run "$(SCRATCH)"

ui: .venv/installed
	@exec $(BIN)/python -P -m benchtrail.airflow.local ui "$(SCRATCH)" --port $(PORT)

test: .venv/installed
	$(BIN)/pytest -m "not full" -n 2 --dist loadfile

# Adds the tests that start servers and a browser. docs/development.md lists what they need.
test-all: test .venv/cluster
	$(BIN)/pytest -m full

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# As users install it: no constraints, and not editable. For example: make benchmark JOB=tuning
benchmark:
	@test -x .var/plain/bin/pip || $(PYTHON) -m venv .var/plain
	@rm -rf build && .var/plain/bin/pip install --quiet --disable-pip-version-check '.[onnxruntime]' 'apache-airflow-providers-postgres' 'psycopg[binary]'
	@.var/plain/bin/python -m benchmarks.$(JOB)

# The secrets of docker-compose.yaml.
.env:
	@umask 077; for name in ADMIN_PASSWORD POSTGRES_PASSWORD REDIS_PASSWORD API_SECRET JWT_SECRET; do \
		echo "$$name=$$($(PYTHON) -c 'import secrets; print(secrets.token_hex(32))')"; done > $@
	@echo "FERNET_KEY=$$($(PYTHON) -c 'import secrets; print(secrets.token_urlsafe(32))')=" >> $@
	@echo "Wrote .env. Log in as admin with its ADMIN_PASSWORD."

.venv/cluster: .venv/installed
	@$(PIP_INSTALL) -e '.[dev,cluster]'
	@touch $@

.venv/installed: setup.cfg constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	@echo "Installing into .venv, which takes a minute or two the first time ..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(PIP_INSTALL) -e '.[dev]'
	@touch $@
