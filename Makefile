# The front door to the CMake presets. docs/building.md describes each target.

# auto, on or off. Auto builds CUDA where there is a GPU and a toolkit.
CUDA ?= auto
# on makes compiler warnings errors.
WERROR ?= off
# For gpu-check: some of the steps that scripts/gpu-check.sh lists. Empty means all.
STEPS ?=
# For gpu-check: a machine to run on, over ssh.
GPU_HOST ?=

PRESET := $(shell scripts/choose-preset.sh '$(CUDA)')
ifeq ($(PRESET),)
  $(error CUDA is '$(CUDA)', but must be auto, on or off)
endif

BUILD_PACKAGES := g++ cmake ninja-build pkg-config libfmt-dev libhwy-dev libsecp256k1-dev \
                  libcli11-dev nlohmann-json3-dev libgtest-dev libgmock-dev libgmp-dev
LINT_PACKAGES := git clang-format clang-tidy libomp-dev shellcheck

COMPILE = cmake --build --preset $(PRESET)

.PHONY: build demo test lint gpu-check bundle clean configure everything
.NOTPARALLEL:

build: configure
	$(COMPILE) --target griffin
	@ln -sf $(PRESET)/griffin build/griffin

demo: build
	$(COMPILE) --target griffin_demo
	build/griffin pubkeys examples/private-keys.txt --verify all
	build/$(PRESET)/griffin_demo

test: everything
	ctest --preset $(PRESET) --parallel $$(nproc)

lint: configure
	@scripts/install-packages.sh $(LINT_PACKAGES)
	scripts/lint.sh $(PRESET)

gpu-check bundle: PRESET := cuda

gpu-check: everything
ifeq ($(GPU_HOST),)
	scripts/gpu-check.sh build/cuda $(STEPS)
else
	scripts/bundle.sh --host '$(GPU_HOST)' $(STEPS)
endif

bundle: everything
	scripts/bundle.sh

clean:
	rm -rf build

everything: configure
	$(COMPILE)
	@ln -sf $(PRESET)/griffin build/griffin

configure:
	@scripts/install-packages.sh $(BUILD_PACKAGES)
	cmake --preset $(PRESET) -DGRIFFIN_WERROR=$(WERROR) --log-level=WARNING
