PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
RUN := $(BIN)/python -m
# nbval needs all cells of a notebook in one process. Idle BLAS threads would compete with the other process.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(RUN) pytest --numprocesses=2 --dist=loadscope
# Notebooks are the longest tests, so they start first, and those whose cached runs others use come before the rest.
FIRST_NOTEBOOKS := $(wildcard notebooks/0[4-6]*.ipynb) $(wildcard notebooks/1*.ipynb)
NOTEBOOKS_IN_TEST_ORDER := $(FIRST_NOTEBOOKS) $(filter-out $(FIRST_NOTEBOOKS),$(wildcard notebooks/*.ipynb))
# Jupyter may otherwise prefer a `python3` kernel that another environment has installed.
export JUPYTER_PATH := $(CURDIR)/.venv/share/jupyter

.PHONY: quick lint check test docs paper publish figures lab bench notebooks test-installs pins

quick: .venv/has-core
	$(RUN) recsim reproduce --profile quick --out build/quick

lint: .venv/has-test
	$(RUN) ruff check .
	$(RUN) ruff format --check .

check: lint
	$(PYTEST) -q -m "not slow"

test: lint docs
	$(RUN) mypy
	rm -rf build/test-cache
	RECSIM_CACHE="$(CURDIR)/build/test-cache" $(PYTEST) --nbval --nbval-current-env --no-loadscope-reorder \
		$(NOTEBOOKS_IN_TEST_ORDER) recsim tests notebooks/claims

# Sphinx repeats a warning only for a page that it reads again, hence --fresh-env.
docs: .venv/has-docs
	$(RUN) sphinx --quiet --fail-on-warning --fresh-env --conf-dir docs . build/manual
	@echo "Manual: build/manual/docs/index.html"

paper: .venv/has-core
	$(RUN) recsim reproduce --profile paper --out build/paper

publish: .venv/has-core
	$(RUN) recsim publish build/paper data/results
	$(RUN) recsim figures figures

figures: .venv/has-core
	$(RUN) recsim figures figures

lab: .venv/has-lab
	$(RUN) jupyterlab notebooks $(LAB_OPTIONS)

# `make bench SHOP=orders.csv` also times `advise` on that log.
bench: .venv/has-bench
	$(BIN)/python benchmarks/waiting.py $(if $(SHOP),--shop "$(SHOP)")
	$(BIN)/python benchmarks/step.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/recommenders.py
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/reading.py build/bench
	$(BIN)/python benchmarks/coldstart.py build/bench

# Rerun the notebooks in place, to refresh their committed outputs.
notebooks: .venv/has-core
	$(RUN) nbconvert --to notebook --execute --inplace --ExecutePreprocessor.record_timing=False \
		--ExecutePreprocessor.store_widget_state=False notebooks/*.ipynb

test-installs: .venv/has-installs
	$(RUN) pytest --noconftest -o addopts=-ra -v tests/installs

pins: .venv/has-installs
	$(RUN) uv pip compile --quiet --upgrade --universal --python-version 3.15 --all-extras --no-header --no-annotate \
		pyproject.toml -o requirements.txt

.venv/has-core: pyproject.toml requirements.txt | .venv/made
	$(RUN) pip install --quiet --constraint requirements.txt --editable .
	touch $@

.venv/has-%: pyproject.toml requirements.txt | .venv/made
	$(RUN) pip install --quiet --constraint requirements.txt --editable ".[$*]"
	touch $@ .venv/has-core

.venv/made:
	@"$(PYTHON)" -c "import sys; sys.exit(sys.version_info < (3, 15))" || { echo "recsim needs Python 3.15 or newer." \
		"Install one, then run: make PYTHON=python3.15 (or its path). With conda, use environment.yml."; exit 1; }
	@"$(PYTHON)" -m venv .venv || { echo "This Python cannot make a virtual environment." \
		"On Debian or Ubuntu, run: sudo apt install python3-venv"; exit 1; }
	@touch $@
