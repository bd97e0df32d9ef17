# Every target first builds .venv from uv.lock, on the Python of .python-version, which uv fetches if it is missing.
ifeq ($(OS),Windows_NT)
SCRIPTS := Scripts
PYTHON ?= python
else
SCRIPTS := bin
PYTHON ?= python3
endif
BIN := .venv/$(SCRIPTS)
READY := .venv/.ready$(if $(GPU),-gpu)

.PHONY: run setup lab export test test-release docs outputs bench quarto

run: $(READY)  # the main job; as in: make run ARGS="--data practice"
	$(BIN)/mnist-nb run $(ARGS)

setup: $(READY)  # GPU=1 adds the CUDA libraries, to this or any other target

$(READY): .python-version uv.lock pyproject.toml settings.ini setup.py requirements-inference.txt
	$(PYTHON) -m venv .uv
	.uv/$(SCRIPTS)/python -m pip install --quiet --disable-pip-version-check uv
	.uv/$(SCRIPTS)/uv sync --quiet --locked --all-extras $(if $(GPU),,--no-extra gpu)
	$(BIN)/python -m compileall -q mnist_nb
	touch $@

lab: $(READY)
	$(BIN)/jupyter-lab nbs

export: $(READY)  # after editing a notebook
	$(BIN)/ruff format --quiet
	$(BIN)/nbdev-clean
	$(BIN)/nbdev-export
	$(BIN)/python -m tools.parameters

test: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/nbdev-test --n-workers 2
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-release: docs  # the site and the drawing pad in Chromium; the wheel and the Kaggle kernel in new environments
	$(BIN)/pytest --numprocesses 2 -m release

quarto:
	@quarto --version > /dev/null || { echo "This needs Quarto on PATH: https://quarto.org/docs/get-started/"; exit 1; }

docs: quarto $(READY)  # the site, in _docs/
	$(BIN)/nbdev-docs

outputs: quarto $(READY)  # the notebooks' stored outputs, and README.md
	$(BIN)/python -m tools.outputs $(ARGS)
	$(BIN)/nbdev-clean

bench: $(READY)  # as in: make bench ARGS="classic-cnn cnn-quick"
	$(BIN)/python -m benchmarks $(ARGS)
