# Every target sets up what it needs inside $(VENV). CONTRIBUTING.md describes them.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

CPP_FILES = $(shell find cpp bench/micro -name '*.cpp' -o -name '*.hpp')
# An editable install of the CPU levels $(1). The build folder is kept, so later builds are incremental.
install = $(BIN)/pip install --quiet --no-build-isolation --editable . -Cbuild-dir=build/package \
	-Ccmake.define.FEWLABEL_LEVELS=$(1)
configure_tools = cmake -S . -B build/tools -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
	-DPython_EXECUTABLE=$(BIN)/python -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DFEWLABEL_LEVELS=best \
	-DCMAKE_PREFIX_PATH="$$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')" \
	-DFEWLABEL_STRICT=ON -DFEWLABEL_MICROBENCHMARKS=$(1)

.PHONY: demo dev test lint format build-micro bench-micro check-install

demo: dev
	$(BIN)/fewlabel demo

dev: $(VENV)/.build
	$(call install,best)

test: $(VENV)/.build $(VENV)/.test
	$(call install,all)
	$(BIN)/pytest

lint: dev $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(call configure_tools,OFF)
	find cpp -name '*.cpp' | xargs -n 1 -P "$$(getconf _NPROCESSORS_ONLN)" clang-tidy --quiet -p build/tools

format: $(VENV)/.lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP_FILES)

build-micro: $(VENV)/.build
	$(call configure_tools,ON)
	$(BIN)/cmake --build build/tools --target microbenchmarks

bench-micro: build-micro
	build/tools/bench/micro/microbenchmarks $(ONLY)

check-install: $(VENV)/.build
	bash .ci/check-install

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'

# One stamp for each dependency group in pyproject.toml.
$(VENV)/.build $(VENV)/.test $(VENV)/.lint: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --group $*
	touch $@
