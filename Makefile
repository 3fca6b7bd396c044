CARGO ?= cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
BIN := $(TARGET)/debug

# Tests that need root are marked `#[ignore = "needs root"]`, so other users see them reported as skipped.
ROOT_TESTS := $(if $(filter 0,$(shell id -u)),--include-ignored)

# Most tests wait more than they compute, so a small machine runs more of them than it has cores.
export RUST_TEST_THREADS ?= 4

.PHONY: build tools check-macos demo-kubernetes test test-kubernetes test-systems faults lint lint-files crds reference release image push dist audit demo demo-up install-check sim properties mutants bench

build:
	$(CARGO) build --locked

tools:
	@scripts/tools.sh

# Most tests wait more than they compute, so twice as many run as there are cores.
# LAB_STORE, local or kubernetes, is for the scenarios that can have either.
test: tools
	$(CARGO) test --locked --no-fail-fast -- --test-threads=$$((2 * $$(nproc))) $(ROOT_TESTS) \
		--skip ::slow:: $(ONLY)

# Installs the CRDs on each version's API server, rolls there, and tries every rule and the stored objects.
KUBERNETES ?= 1.29 1.30 1.31 1.32 1.33 1.34
test-kubernetes: tools build
	@for version in $(KUBERNETES); do echo "Kubernetes $$version"; LAB_STORE=kubernetes LAB_KUBERNETES=$$version \
		$(CARGO) test --locked --test suite -- kubernetes_versions:: cli::corpus faults::upgrades || exit; done

# Every recipe, on its real servers. It needs root.
test-systems: tools build
	$(CARGO) test --locked --no-fail-fast --test suite -- --include-ignored --show-output --test-threads=2 $(or $(ONLY),systems:: ::slow::)

# These tests mostly wait, so many run at once. RUNS=20 repeats them, and stops at the first failure.
RUNS ?= 1
faults: tools build
	@for run in $$(seq $(RUNS)); do echo "Run $$run of $(RUNS)"; for store in local kubernetes; do \
		LAB_STORE=$$store $(CARGO) test --locked --test suite -- $(ROOT_TESTS) --test-threads=12 faults:: || exit; done; done

# Built with the tests' features, so that `make test` compiles nothing again.
lint:
	$(CARGO) build --locked --all-targets
	$(CARGO) fmt --all --check
	$(CARGO) check --locked --all-targets
	$(CARGO) clippy --locked --all-targets -- --deny warnings
	scripts/shellcheck.sh
	for mutant in tests/mutants/*.patch; do git apply --check $$mutant || exit 1; done
	@$(BIN)/rollgate crds | diff -u crds/rollgate.yaml - || { echo 'The CRDs have drifted: run `make crds`.'; exit 1; }
	@cmp crds/rollgate.yaml charts/rollgate/files/crds.yaml || { echo 'The chart has other CRDs: run `make crds`.'; exit 1; }

# The manual's links, the workflow, and the licences of the dependencies.
lint-files: tools
	git ls-files '*.md' | xargs .tools/bin/lychee --offline --include-fragments --no-progress
	.tools/bin/actionlint
	.tools/bin/cargo-deny --locked check licenses sources

check-macos:
	scripts/check-macos.sh

# The chart has a copy, since Flux drops symbolic links.
crds:
	UPDATE_EXPECT=1 $(CARGO) test --locked --lib the_stored_schemas
	$(CARGO) build --locked --all-targets
	$(BIN)/rollgate crds >crds/rollgate.yaml
	cp crds/rollgate.yaml charts/rollgate/files/crds.yaml

# The pages of docs/reference that are made from the types and the command line.
reference:
	UPDATE_EXPECT=1 $(CARGO) test --locked --lib manual:: -- --skip manual::snippets

VERSION := $(shell sed -n 's/^appVersion: "\(.*\)"/\1/p' charts/rollgate/Chart.yaml)
# BUILT names a folder whose binaries are packed in place of a release build's.
PACKED := $(or $(BUILT),$(TARGET)/release)
release:
	$(if $(BUILT),,$(CARGO) build --locked --release --package rollgate)

# `make image push IMAGE=registry.example.com/rollgate:0.1.0`
IMAGE ?= rollgate:$(VERSION)
ENGINE ?= $(or $(shell for it in docker podman buildah; do $$it info >/dev/null 2>&1 && echo $$it && break; done),\
	$(error No container engine answers: install buildah, podman or docker))
image: release
	packaging/image.sh $(ENGINE) $(PACKED)/rollgate $(IMAGE)

push: | $(filter image,$(MAKECMDGOALS))
	$(ENGINE) push $(IMAGE)

DIST := $(TARGET)/dist
dist: release
	packaging/programs.sh $(PACKED) $(DIST)
	packaging/release.sh $(PACKED)/rollgate $(DIST)

# It fetches the RustSec database, so it is no part of `lint-files`.
audit: tools
	.tools/bin/cargo-deny --locked check advisories licenses sources

# With the machine's own sshd, if it has one.
demo: build
	@PATH="$$PATH:/usr/sbin:.tools/bin" command -v sshd >/dev/null || scripts/tools.sh openssh
	@$(BIN)/lab $@

demo-kubernetes demo-up: tools build
	@$(BIN)/lab $@

install-check: tools build
	CARGO=$(CARGO) scripts/install-check.sh $(BIN)/lab

# `make sim SEED=7` replays one run with its transcript; `make sim SEEDS=100000` runs many, optimised.
OPTIMISED := --release $(addprefix --config profile.release.package.rollgate.,opt-level=3 overflow-checks=true)
sim:
	$(CARGO) test --locked $(if $(SEED),,$(OPTIMISED)) -p rollgate --lib -- --nocapture no_seed_breaks_a_promise

# The parsers' property tests, for longer and under a limit on memory.
CASES ?= 10000
properties:
	$(CARGO) test --locked -p rollgate --lib --no-run
	PROPTEST_CASES=$(CASES) prlimit --data=2000000000 $(CARGO) test --locked -p rollgate --lib -- \
		jumbles plan::range:: plan::escape:: api::duration:: cli::yaml_out::

mutants:
	scripts/mutants.sh

# `make bench ONLY="ssh scale" BENCH_RUNS=5` picks parts, and how often each is repeated.
BENCH_RUNS ?= 3
bench: tools
	$(CARGO) build --locked --release
	@$(TARGET)/release/bench $(BENCH_RUNS) $(ONLY)
