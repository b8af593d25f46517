// Package images tests what is shipped: the packages, and the images that Packer builds from them.
// Its tests are behind the build tags e2e and e2e_all.
package images
