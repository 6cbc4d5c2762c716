# Every target sets up what it needs inside $(VENV). CONTRIBUTING.md describes them.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

CPP_FILES = $(shell find cpp bench/micro -name '*.cpp' -o -name '*.hpp')
# An editable install of the CPU levels $(1). All targets share one build folder, so builds are incremental.
STRICT ?= OFF
MICRO = OFF
install = $(BIN)/pip install --quiet --no-build-isolation --editable . -Cbuild-dir=build/package \
	-Ccmake.define.FEWLABEL_LEVELS=$(1) -Ccmake.define.FEWLABEL_STRICT=$(STRICT) \
	-Ccmake.define.FEWLABEL_MICROBENCHMARKS=$(MICRO) -Ccmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON

.PHONY: demo dev test lint format build-micro bench-micro check-install

demo: dev
	$(BIN)/fewlabel demo

dev: $(VENV)/.build
	$(call install,best)

test: $(VENV)/.build $(VENV)/.test
	$(call install,all)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal

lint: dev $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	find cpp -name '*.cpp' | xargs -n 1 -P "$$(getconf _NPROCESSORS_ONLN)" clang-tidy --quiet -p build/package

format: $(VENV)/.lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP_FILES)

build-micro: MICRO = ON
build-micro: $(VENV)/.build
	$(call install,best)

bench-micro: build-micro
	build/package/bench/micro/microbenchmarks $(ONLY)

check-install: $(VENV)/.build
	bash .ci/check-install

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'

# One stamp for each dependency group in pyproject.toml.
$(VENV)/.build $(VENV)/.test $(VENV)/.lint: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --group $*
	touch $@
