# Every target sets up what it needs inside $(VENV). CONTRIBUTING.md describes them.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

BIOME = $(VENV)/biome/bin/biome
CPP_FILES = $(shell find cpp bench/micro -name '*.cpp' -o -name '*.hpp')
# An editable install of the CPU levels $(1). Targets share one build folder, so builds are incremental.
STRICT ?= OFF
MICRO = OFF
BUILD = build/package
EXTRAS = [pretrained]
settings = -Cbuild-dir=$(BUILD) $(CONFIGURE) \
	-Ccmake.define.FEWLABEL_LEVELS=$(1) -Ccmake.define.FEWLABEL_STRICT=$(STRICT) \
	-Ccmake.define.FEWLABEL_MICROBENCHMARKS=$(MICRO) -Ccmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON
install = $(BIN)/pip install --quiet --no-build-isolation --editable '.$(EXTRAS)' $(call settings,$(1))

.PHONY: demo dev test lint format build-micro bench-micro check-install
.PHONY: sanitize sanitize-threads fuzz test-oldest

demo: dev
	$(BIN)/fewlabel demo

dev: $(VENV)/.build
	$(call install,best)

test: $(VENV)/.build $(VENV)/.test
	$(call install,all)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal

lint: dev $(VENV)/.lint $(BIOME)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIOME) ci --error-on-warnings
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	find cpp -name '*.cpp' | xargs -n 1 -P "$$(getconf _NPROCESSORS_ONLN)" clang-tidy --quiet -p $(BUILD)

format: $(VENV)/.lint $(BIOME)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIOME) check --write
	$(BIN)/clang-format -i $(CPP_FILES)

build-micro: MICRO = ON
build-micro: $(VENV)/.build
	$(call install,best)

bench-micro: build-micro
	$(BUILD)/bench/micro/microbenchmarks $(ONLY)

check-install: $(VENV)/.build
	bash .ci/check-install

# The oldest release that pyproject.toml admits of each direct dependency; `make test` gets the newest.
test-oldest: $(VENV)/.build
	$(BIN)/pip install --quiet uv
	rm -rf build/oldest
	$(BIN)/pip wheel --quiet --no-build-isolation --no-deps --wheel-dir build/oldest . $(call settings,best)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)-oldest
	$(BIN)/uv pip install --python $(VENV)-oldest --resolution lowest-direct --only-binary :all: \
		--requirements pyproject.toml --extra pretrained --group test
	$(BIN)/uv pip install --quiet --python $(VENV)-oldest --no-deps build/oldest/*.whl
	OMP_NUM_THREADS=1 $(VENV)-oldest/bin/pytest --numprocesses auto --dist worksteal $(TESTS)

# A sanitized core loads only after its runtime, so it lives in an environment of its own. These need GCC on Linux.
# $(call sanitized,NAME,SANITIZERS) installs it, and $(call under,NAME) is the Python that can run it.
sanitized = $(MAKE) dev $(VENV)-$(1)/.test VENV=$(VENV)-$(1) BUILD=build/$(1) EXTRAS= \
	CONFIGURE='-Ccmake.build-type=None -Ccmake.define.FEWLABEL_SANITIZE=$(2)'
library = $$($(CXX) -print-file-name=lib$(1).so)
under = LD_PRELOAD="$(FIRST_LIBRARY) $(call library,$(1)) $(call library,stdc++)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:verify_asan_link_order=0 \
	UBSAN_OPTIONS=print_stacktrace=1 \
	TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1:ignore_noninstrumented_modules=1 \
	OMP_NUM_THREADS=1 $(VENV)-$(1)/bin/python
MEMORY_CHECKS = address,undefined,float-cast-overflow
FUZZ_SECONDS ?= 60

# --capture=sys lets a report through when it ends the process.
sanitize:
	$(call sanitized,asan,$(MEMORY_CHECKS))
	$(call under,asan) -m pytest --capture=sys --numprocesses auto --dist worksteal $(TESTS)

# ThreadSanitizer cannot follow a fork beside other threads, and Arrow's allocator would start one.
sanitize-threads: export JE_ARROW_MALLOC_CONF = background_thread:false
sanitize-threads:
	$(call sanitized,tsan,thread)
	$(call under,tsan) -m pytest --capture=sys -k 'thread or n_jobs or ctrl_c or two_levels' $(TESTS)

# Spoiled sizes exhaust memory. The standard library's `new` then throws, where the sanitizer's would abort.
fuzz: FIRST_LIBRARY = $(call library,stdc++)
fuzz:
	$(call sanitized,asan,$(MEMORY_CHECKS))
	$(call under,asan) tests/fuzz/bindings.py --seconds $(FUZZ_SECONDS)
	$(call under,asan) tests/fuzz/loader.py --seconds $(FUZZ_SECONDS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'

# The linter of the page's scripts and styles is not on PyPI.
$(BIOME): | $(BIN)/pip
	micromamba create --yes --quiet --prefix $(abspath $(VENV))/biome --channel conda-forge biome=2.4.10

# One stamp for each dependency group in pyproject.toml.
$(VENV)/.build $(VENV)/.test $(VENV)/.lint: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --group $*
	touch $@
