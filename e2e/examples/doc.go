// Package examples runs those of the manual's examples that belong to no other test.
// Its tests need the tags e2e and e2e_all.
package examples
