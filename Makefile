# Short cuts from a fresh Debian 12 or Ubuntu 24.04 host. The build itself is CMake's.
#   make         installs missing packages, and builds the programs into build/bin
#   make demo    also tunes and looks up a few shapes, on the GPU if there is one
#   make test    also builds and runs the tests
#   make quick   builds and runs the tests that start no daemon and compile no kernel
#   make wheel   builds the Python wheel, which holds the programs too, in dist/
#   make deb     builds a package in build/
# docs/contributing.md has the targets for checks and longer tests.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
TARGETS ?= all
CLANG_TIDY ?= clang-tidy-22
LINT_FLAGS ?=
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= bundle config epilogue expression includes problem space t1 workload
export CMAKE_GENERATOR ?= Ninja
export BUILD CLANG_TIDY JOBS

PROGRAM_PACKAGES := g++ cmake ninja-build pkg-config \
  libgrpc++-dev protobuf-compiler-grpc libprotobuf-dev protobuf-compiler libabsl-dev \
  prometheus-cpp-dev libcivetweb-dev libcurl4-openssl-dev zlib1g-dev \
  libcli11-dev libtomlplusplus-dev nlohmann-json3-dev libspdlog-dev \
  libssl-dev libsqlite3-dev libopenblas-dev libnats-dev
TEST_PACKAGES := libgtest-dev libgmock-dev librapidcheck-dev libboost-context-dev libbenchmark-dev \
  openssl nats-server ccache mold python3
PACKAGE_PACKAGES := dpkg-dev file

# Shared by all clones.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hone
TOOLS := $(CACHE)/tools

DEMO_HONE := $(BUILD)/bin/hone --local --db $(BUILD)/demo/hone.db

.PHONY: programs demo fleet-demo blackwell deb wheel tests test quick tools check check-style linter lint \
  test-deploy test-report test-python test-vllm sanitize soak endure fuzz clean
.NOTPARALLEL:

programs:
	@.ci/install-packages $(PROGRAM_PACKAGES)
	cmake -S . -B $(BUILD) -DHONE_TESTS=OFF $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS) --target $(TARGETS)

demo:
	$(MAKE) programs TARGETS='hone honed hone-worker'
	$(DEMO_HONE) devices
	$(DEMO_HONE) tune --workload examples/demo.csv
	$(DEMO_HONE) lookup 512x2048x1024
	$(DEMO_HONE) lookup 500x2048x1024

fleet-demo:
	@.ci/install-packages nats-server
	$(MAKE) programs TARGETS='hone honed hone-worker'
	examples/fleet-demo $(BUILD)/bin

blackwell: tests
	@.ci/install-packages python3
	bench/blackwell.py --programs $(BUILD)/bin

deb: programs
	@.ci/install-packages $(PACKAGE_PACKAGES)
	cd $(BUILD) && cpack

wheel:
	@.ci/install-packages $(PROGRAM_PACKAGES) python3-dev python3-venv
	CMAKE_FLAGS='$(CMAKE_FLAGS)' .ci/build-wheel

tests:
	@.ci/install-packages $(PROGRAM_PACKAGES) $(TEST_PACKAGES)
	cmake -S . -B $(BUILD) -DHONE_TESTS=ON $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)

# Some tests mostly wait, so more run than there are cores.
CTEST := ctest --test-dir $(BUILD) --parallel $$(($(JOBS) + 2)) --output-on-failure --no-tests=error

test: tests
	$(CTEST) --output-junit $(abspath $(BUILD))/ctest.xml
	.ci/check-skips $(BUILD)/ctest.xml

quick: tests
	$(CTEST) --label-regex unit

tools:
	@.ci/install-packages python3-venv
	.ci/install-tools $(TOOLS)

check: check-style lint

check-style: tools
	@.ci/install-packages git clang-format-19
	.ci/check-format
	.ci/check-includes
	$(TOOLS)/bin/ruff format --no-cache --diff
	$(TOOLS)/bin/ruff check --no-cache
	$(TOOLS)/bin/mypy --cache-dir $(TOOLS)/cache

linter:
	@.ci/install-packages git $(CLANG_TIDY)

lint: tests linter
	.ci/lint $(LINT_FLAGS)

test-deploy: tests tools
	@.ci/install-packages $(PACKAGE_PACKAGES) systemd
	PATH=$(TOOLS)/bin:$$PATH HONE_BUILD=$(BUILD) pytest -p no:cacheprovider --junitxml $(BUILD)/deploy.xml tests/deploy
	.ci/check-skips $(BUILD)/deploy.xml

test-report: tests tools
	@.ci/install-packages chromium
	PATH=$(CURDIR)/tests/kernel_cache:$$PATH HONE_BUILD=$(BUILD) \
	  $(TOOLS)/bin/pytest -p no:cacheprovider --junitxml $(BUILD)/report.xml tests/report
	.ci/check-skips $(BUILD)/report.xml

test-python: tests wheel linter
	.ci/test-python $(CACHE)/python

test-vllm:
	.ci/test-vllm $(CACHE)/python $(CACHE)/vllm

sanitize: tests
	.ci/sanitize address
	.ci/sanitize thread

soak: tests
	HONE_SOAK_SECONDS=60 $(BUILD)/tests/bin/end_to_end_test --gtest_filter='Soak.*'

endure: tests
	HONE_KILLS=200 HONE_SOAK_SECONDS=600 $(BUILD)/tests/bin/end_to_end_test --gtest_filter='Kills.*:Soak.*'

fuzz:
	@.ci/install-packages $(PROGRAM_PACKAGES) $(TEST_PACKAGES) clang-19 libclang-rt-19-dev
	tests/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

clean:
	$(RM) -r $(BUILD) $(BUILD)-wheel dist
