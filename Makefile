# The front door to the CMake presets. docs/building.md describes each target.

# auto, on or off. Auto builds CUDA where there is a GPU and a toolkit.
CUDA ?= auto
# on makes compiler warnings errors.
WERROR ?= off
# For install: where to.
PREFIX ?= /usr/local
# For gpu-check: some of the steps that scripts/gpu-check.sh lists. Empty means all but python.
STEPS ?=
# For gpu-check, baseline, perf-check and release-check: a machine to run on, over ssh.
GPU_HOST ?=
# For baseline, perf-check, release-check and dashboard: the options in docs/measuring.md.
OPTIONS ?=

PRESET := $(shell scripts/choose-preset.sh '$(CUDA)')
ifeq ($(PRESET),)
  $(error CUDA is '$(CUDA)', but must be auto, on or off)
endif

BUILD_PACKAGES := g++ cmake ninja-build pkg-config libfmt-dev libhwy-dev libsecp256k1-dev \
                  libcli11-dev nlohmann-json3-dev libgtest-dev libgmock-dev libgmp-dev valgrind
FUZZ_PACKAGES := clang libclang-rt-dev libomp-dev
LINT_PACKAGES := git clang-format clang-tidy libomp-dev shellcheck

COMPILE = cmake --build --preset $(PRESET)

.PHONY: build install python demo test lint gpu-check bundle clean configure everything
.PHONY: asan tsan fuzz baseline perf-check release-check dashboard
.NOTPARALLEL:

build: configure
	$(COMPILE) --target griffin_installable
	@ln -sf $(PRESET)/griffin build/griffin

install: build
	cmake --install build/$(PRESET) --prefix '$(PREFIX)'

python: configure
	scripts/python.sh install build/$(PRESET)

demo: configure
	$(COMPILE) --target griffin griffin_demo
	@ln -sf $(PRESET)/griffin build/griffin
	build/griffin pubkeys examples/private-keys.txt --verify all
	build/$(PRESET)/griffin_demo

test: everything python
	ctest --preset $(PRESET) --parallel $$(nproc)
	scripts/python.sh test

lint: configure
	@scripts/install-packages.sh $(LINT_PACKAGES)
	scripts/python.sh configure build/$(PRESET)
	scripts/lint.sh $(PRESET)

asan tsan fuzz:
	@scripts/install-packages.sh $(BUILD_PACKAGES) $(if $(filter fuzz,$@),$(FUZZ_PACKAGES))
	scripts/sanitize.sh $@

gpu-check bundle: PRESET := cuda

gpu-check: everything $(filter python,$(STEPS))
ifeq ($(GPU_HOST),)
	scripts/gpu-check.sh build/cuda $(STEPS)
else
	scripts/bundle.sh --host '$(GPU_HOST)' $(STEPS)
endif

bundle: everything
	scripts/bundle.sh

ifeq ($(GPU_HOST),)
baseline perf-check release-check: build
	@scripts/install-packages.sh python3
	python3 -m bench.perf $@ $(OPTIONS)
else
baseline perf-check release-check: PRESET := cuda
baseline perf-check release-check: build
	scripts/bundle.sh --host '$(GPU_HOST)' $@ $(OPTIONS)
endif

dashboard:
	scripts/python.sh run -m bench.perf dashboard $(OPTIONS)

clean:
	rm -rf build

everything: configure
	$(COMPILE)
	@ln -sf $(PRESET)/griffin build/griffin

configure:
	@scripts/install-packages.sh $(BUILD_PACKAGES)
	cmake --preset $(PRESET) -DGRIFFIN_WERROR=$(WERROR) --log-level=WARNING \
	  $(if $(wildcard $(or $(VENV),.venv)),,-DGRIFFIN_PYTHON=off)
