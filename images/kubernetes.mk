# A tag cannot hold the + that a version can.
IMAGE ?= example.com/nodeboot:$(or $(subst +,-,$(VERSION)),dev)

.PHONY: container

# -buildvcs=false, or a stray file in the work tree would change the image.
container: ## dist/nodeboot.oci.tar, the DaemonSet's image for amd64 and arm64
	GOOS=linux GOARCH=amd64 $(BUILD) -buildvcs=false -o bin/linux-amd64/nodeboot ./cmd/nodeboot
	GOOS=linux GOARCH=arm64 $(BUILD) -buildvcs=false -o bin/linux-arm64/nodeboot ./cmd/nodeboot
	mkdir -p dist
	CGO_ENABLED=0 $(GO) run ./images/kubernetes/mkimage '$(IMAGE)' \
		amd64=bin/linux-amd64/nodeboot arm64=bin/linux-arm64/nodeboot > dist/nodeboot.oci.tar.new
	mv dist/nodeboot.oci.tar.new dist/nodeboot.oci.tar
