PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint install

demo: install
	$(BIN)/sslnl score facebook/wav2vec2-base-960h --data demo -o out/demo

# The tests start many processes, two at a time: compile each module once, and keep their threads from competing.
test: install .venv/cff/installed
	$(BIN)/python -m compileall -q src
	PYTHONDONTWRITEBYTECODE= OMP_WAIT_POLICY=PASSIVE OPENBLAS_NUM_THREADS=1 SSLNL_CFFCONVERT=.venv/cff/bin/cffconvert \
		$(BIN)/python -m pytest -q -n 2 --dist worksteal -m 'not slow'

test-slow: install
	$(BIN)/python -m pytest -q -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

# cffconvert pins old libraries, so it gets an environment of its own.
.venv/cff/installed: | .venv/installed
	$(PYTHON) -m venv .venv/cff
	.venv/cff/bin/python -m pip install -q 'cffconvert>=2.0'
	touch $@

# On Linux, PyPI's torch brings 3 GB of CUDA libraries. TORCH_INDEX can name another build, such as that for the CPU.
.venv/installed: setup.cfg
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "sslnl needs Python 3.14 or later: make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv
	$(if $(TORCH_INDEX),$(BIN)/python -m pip install --index-url $(TORCH_INDEX) torch)
	$(BIN)/python -m pip install --no-compile -e '.[all,dev]'
	touch $@
