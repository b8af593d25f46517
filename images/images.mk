PACKER ?= packer
# Run by version, so that nfpm's dependencies stay out of go.mod.
NFPM ?= $(GO) run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
ARCHES ?= amd64 arm64

.PHONY: packages validate-images

# -buildvcs=false, or a stray file in the work tree would change the binary.
packages: ## .deb, .rpm and tarball for each of ARCHES, with checksums, in dist/packages/
	for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(BUILD) -buildvcs=false -o bin/linux-$$arch/nodeboot ./cmd/nodeboot || exit; \
	done
	CGO_ENABLED=0 GO='$(GO)' NFPM='$(NFPM)' VERSION='$(VERSION)' images/packages/build.sh dist/packages $(ARCHES)

validate-images: ## check the Packer templates; builds nothing
	PACKER='$(PACKER)' images/packer/validate.sh
