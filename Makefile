GO ?= go
# Before the first tag, the version is the one that Go would record: the commit's time and hash.
VERSION ?= $(shell exec 2>/dev/null; git describe --tags --match 'v*' --dirty || TZ=UTC0 git log -1 \
	--date=format-local:%Y%m%d%H%M%S --format="v0.0.0-%cd-$$(git describe --always --abbrev=12 --exclude='*' --dirty=+dirty)")
LDFLAGS := -s -w -X github.com/nodeboot/nodeboot/internal/cli.release=$(VERSION)
# gRPC's tracing uses html/template, which keeps the linker from dropping any exported method.
BUILD := CGO_ENABLED=0 $(GO) build -tags grpcnotrace -trimpath -ldflags '$(LDFLAGS)'
MAX_BYTES := 25165824
FUZZTIME ?= 10m

.PHONY: build cross demo test lint e2e e2e-all bench fuzz clean

build: ## bin/nodeboot, static
	$(BUILD) -o bin/nodeboot ./cmd/nodeboot

cross: ## every supported platform; fails if a node's binary is over 24 MiB
	GOOS=linux GOARCH=amd64 $(BUILD) -o bin/linux-amd64/nodeboot ./cmd/nodeboot
	GOOS=linux GOARCH=arm64 $(BUILD) -o bin/linux-arm64/nodeboot ./cmd/nodeboot
	GOOS=darwin GOARCH=arm64 $(BUILD) -o bin/darwin-arm64/nodeboot ./cmd/nodeboot
	@for f in bin/linux-*/nodeboot; do \
		test "$$(wc -c < $$f)" -le $(MAX_BYTES) || { echo "$$f is over 24 MiB"; exit 1; }; \
	done

demo: build ## apply a sample configuration to a copy of a sample host, under .demo/
	rm -rf .demo && cp -R testdata/hosts/kubeadm .demo
	bin/nodeboot plan --root .demo -f testdata/node.yaml
	bin/nodeboot apply --root .demo -f testdata/node.yaml
	bin/nodeboot explain --root .demo

# Caching a result costs more than the run, since Go would look again at each file that the fault tests have touched.
test: ## everything that needs only Go
	CGO_ENABLED=0 $(GO) test -count=1 ./...

# The linter's cache holds absolute paths. One shared with a clone that is gone brings back findings that a nolint has excused.
lint:
	CGO_ENABLED=0 GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' golangci-lint run
	CGO_ENABLED=0 $(GO) vet -tags e2e,e2e_all,bench ./...

e2e: ## the core scenarios, in real guests
	CGO_ENABLED=0 $(GO) test -tags e2e -count=1 -parallel 2 -timeout 45m -v ./e2e/...

e2e-all: ## the slow scenarios too
	CGO_ENABLED=0 $(GO) test -tags e2e,e2e_all -count=1 -parallel 2 -timeout 3h -v ./e2e/...

bench: build ## the figures in docs/development/performance.md; needs what e2e needs
	CGO_ENABLED=0 $(GO) test -run '^$$' -bench . ./internal/containerd/... ./internal/cluster/forecast ./internal/setting/...
	CGO_ENABLED=0 $(GO) test -bench . -benchtime 100x ./e2e/bench
	CGO_ENABLED=0 $(GO) test -tags bench -count=1 -timeout 45m -v ./e2e/bench

# Left to itself, the fuzzer spends most of its time making each new input smaller.
fuzz: ## each fuzz target in turn; an input that fails is kept under the package's testdata/fuzz
	@grep -ro '^func Fuzz[A-Za-z]*' --include='*_test.go' internal | sort | while IFS=': ' read -r file _ name; do \
		echo "$$name"; \
		CGO_ENABLED=0 $(GO) test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x "./$${file%/*}" || exit 1; \
	done

clean:
	rm -rf bin dist .demo e2e/artifacts

include images/images.mk
