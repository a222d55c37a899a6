# Short cuts from a fresh Debian 12 or Ubuntu 24.04 host. The build itself is CMake's.
#   make         installs missing packages, and builds the programs into build/bin
#   make demo    also tunes and looks up a few shapes, on the GPU if there is one
#   make test    also builds and runs the tests
#   make fuzz    fuzzes the epilogue parser for FUZZ_SECONDS
#   make check   checks format, include direction and lint

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 600
export CMAKE_GENERATOR ?= Ninja

PROGRAM_PACKAGES := g++ cmake ninja-build pkg-config \
  libgrpc++-dev protobuf-compiler-grpc libprotobuf-dev protobuf-compiler libabsl-dev \
  prometheus-cpp-dev libcivetweb-dev libcurl4-openssl-dev zlib1g-dev \
  libcli11-dev libspdlog-dev libssl-dev libsqlite3-dev libopenblas-dev
TEST_PACKAGES := libgtest-dev libgmock-dev librapidcheck-dev libboost-context-dev
CHECK_PACKAGES := git clang-format-19 clang-tidy-19 python3-venv

DEMO_HONE := $(BUILD)/bin/hone --local --db $(BUILD)/demo/hone.db

.PHONY: programs demo tests test check fuzz clean
.NOTPARALLEL:

programs:
	@.ci/install-packages $(PROGRAM_PACKAGES)
	cmake -S . -B $(BUILD) -DHONE_TESTS=OFF $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)

demo: programs
	$(DEMO_HONE) devices
	$(DEMO_HONE) tune --workload examples/demo.csv
	$(DEMO_HONE) lookup 512x2048x1024
	$(DEMO_HONE) lookup 500x2048x1024

tests:
	@.ci/install-packages $(PROGRAM_PACKAGES) $(TEST_PACKAGES)
	cmake -S . -B $(BUILD) -DHONE_TESTS=ON $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)

test: tests
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error

check: tests
	@.ci/install-packages $(CHECK_PACKAGES)
	.ci/check-format
	.ci/check-includes
	BUILD=$(BUILD) .ci/check-python
	BUILD=$(BUILD) .ci/lint

fuzz:
	@.ci/install-packages clang-19 libclang-rt-19-dev libabsl-dev pkg-config
	tests/kernels/epilogue/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS)

clean:
	$(RM) -r $(BUILD)
