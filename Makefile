VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
export CGO_ENABLED = 0
BUILD = go build -ldflags '-s -w -X bigc/node.Version=$(VERSION)'

DIST ?= dist
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

# Tools and peers for lint, interop and bench are fetched into .cache.
GOLANGCI = .cache/golangci-lint-v2.16.0/golangci-lint
VENV = .cache/venv
export INTEROP_PYTHON = $(CURDIR)/$(VENV)/bin/python
# Each testdata/NAME/pom.xml fills JARS/NAME.
export JARS = $(CURDIR)/.cache/jars
ALL_JARS = $(patsubst testdata/%/pom.xml,.cache/jars/%/installed,$(wildcard testdata/*/pom.xml))

.PHONY: build release demo test lint interop interop-long bench bench-parts clean

build:
	$(BUILD) -o bin/bigc .

# DIST is then what install.sh expects to find at BIGC_URL.
release:
	mkdir -p '$(DIST)'
	rm -f '$(DIST)'/bigc-*.tar.gz '$(DIST)/SHA256SUMS'
	set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	for platform in $(PLATFORMS); do \
		name=bigc-$$platform; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(BUILD) -trimpath -o "$$stage/$$name/bigc" .; \
		cp -R docs $(wildcard README.md LICENSE) "$$stage/$$name"; \
		tar -C "$$stage" --owner=0 --group=0 --numeric-owner -czf '$(DIST)'/$$name.tar.gz $$name; \
	done
	cp install.sh '$(DIST)'
	cd '$(DIST)' && sha256sum bigc-*.tar.gz install.sh >SHA256SUMS

demo: build
	PATH="$(CURDIR)/bin:$$PATH" bash testdata/demo.sh

# The whole-cluster tests build the binary themselves, out of sight of Go's test cache.
test:
	go test -count=1 -parallel 4 ./...

lint: $(GOLANGCI) $(VENV)/installed
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	go vet -tags interop,bench ./...
	GOOS=darwin go vet .
	$(GOLANGCI) run ./...
	shellcheck .ci/run $$(git ls-files '*.sh')
	$(VENV)/bin/ruff check --cache-dir .cache/ruff .
	$(VENV)/bin/ruff format --cache-dir .cache/ruff --check .

# Stock clients against the real binary. Needs root, Python 3.15, Java 25, Maven 3.10 and rclone.
interop: $(VENV)/installed $(ALL_JARS)
	go test -count=1 -tags interop -run Interop -timeout 20m -v ./node/e2e/... ./fs/datanode ./consensus/zookeeper

# bigc beside ZooKeeper, HDFS and SeaweedFS, in about 40 minutes. Needs Java, Maven, micromamba
# and 40 GB of disk. BENCH picks a part, as in `make bench BENCH=HDFS/bigc`.
BENCH ?= .
bench: export WEED = $(CURDIR)/.cache/seaweedfs/bin/weed
bench: $(ALL_JARS) .cache/seaweedfs/bin/weed
	cd node/bench && go test -count=1 -tags bench -timeout 90m -run '$(BENCH)'

# The cores and the data path alone, for tuning.
bench-parts:
	go test -p 1 -run '^$$' -bench . ./fs/... ./consensus/...

# Default timeouts, thirty nodes, slow disks, a real systemd, and limits on time, in about
# 25 minutes. Needs root, strace and an idle machine.
interop-long:
	go test -count=1 -tags interop -run '^TestLong' -timeout 40m -v ./node/e2e ./consensus/zookeeper

clean:
	rm -rf bin dist .cache

$(GOLANGCI):
	GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0

$(VENV)/installed: testdata/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

.cache/jars/%/installed: testdata/%/pom.xml
	rm -rf $(@D)
	mvn --quiet --batch-mode --file $< dependency:copy-dependencies -DoutputDirectory=$(CURDIR)/$(@D)
	touch $@

.cache/seaweedfs/bin/weed:
	micromamba create --quiet --yes --prefix $(CURDIR)/.cache/seaweedfs --channel conda-forge seaweedfs=4.18
