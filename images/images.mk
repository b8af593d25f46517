PACKER ?= packer
# Run by version, so that nfpm's dependencies stay out of go.mod.
NFPM ?= $(GO) run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
ARCHES ?= amd64 arm64
# A tag cannot hold the + that a version can.
IMAGE ?= example.com/nodeboot:$(or $(subst +,-,$(VERSION)),dev)

.PHONY: binaries packages container validate-images

# -buildvcs=false, or a stray file in the work tree would change the binary.
binaries:
	for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch $(BUILD) -buildvcs=false -o bin/linux-$$arch/nodeboot ./cmd/nodeboot || exit; \
	done

packages: binaries ## .deb, .rpm and tarball for each of ARCHES, with checksums, in dist/packages/
	CGO_ENABLED=0 GO='$(GO)' NFPM='$(NFPM)' VERSION='$(VERSION)' images/packages/build.sh dist/packages $(ARCHES)

container: binaries ## dist/nodeboot.oci.tar, the DaemonSet's image for each of ARCHES
	mkdir -p dist
	CGO_ENABLED=0 $(GO) run ./images/kubernetes/mkimage '$(IMAGE)' \
		$(foreach arch,$(ARCHES),$(arch)=bin/linux-$(arch)/nodeboot) > dist/nodeboot.oci.tar.new
	mv dist/nodeboot.oci.tar.new dist/nodeboot.oci.tar

validate-images: ## check the Packer templates; builds nothing
	PACKER='$(PACKER)' images/packer/validate.sh
