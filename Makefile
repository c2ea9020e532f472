PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0

.PHONY: demo test test-slow lint install

demo: install
	$(BIN)/sslnl score facebook/wav2vec2-base-960h --data demo -o out/demo

# The tests start many processes, two at a time: compile the source once, and let idle threads sleep.
test: install .venv/cff/installed
	$(BIN)/python -m compileall -q src
	OMP_WAIT_POLICY=PASSIVE OPENBLAS_THREAD_TIMEOUT=4 SSLNL_CFFCONVERT=.venv/cff/bin/cffconvert \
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

# PyPI's torch brings gigabytes of CUDA libraries. Without an NVIDIA GPU, take the CPU build:
# from the wheels that pip has at hand, or else from PyTorch's CPU index.
.venv/installed: setup.cfg
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sslnl needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	nvidia-smi >/dev/null 2>&1 \
		|| $(BIN)/python -m pip install -q --no-deps --no-index $(TORCH) 2>/dev/null \
		|| $(BIN)/python -m pip install --no-deps --index-url https://download.pytorch.org/whl/cpu $(TORCH)
	$(BIN)/python -m pip install $(TORCH) -e '.[demo,dev]'
	touch $@
