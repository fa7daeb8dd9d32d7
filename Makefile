# Every target sets up what it needs in .venv, given Python 3.14.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo demo-train test lint

demo: .venv/has-package
	@model=all; $(BIN)/dpm3d download || { model=car-hog; \
	  echo "The download failed, so this shows car-hog, which finds only cars and often takes front for rear."; }; \
	set -x; $(BIN)/dpm3d detect $$model examples/*.jpg --draw out/demo
	@echo "The drawn results are in out/demo."

demo-train: .venv/has-package
	$(BIN)/python examples/train_from_mesh.py

test: .venv/has-tools
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/has-package: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev,cluster]'
	touch $@ .venv/has-package

$(BIN)/pip:
	$(PYTHON) -m venv .venv
