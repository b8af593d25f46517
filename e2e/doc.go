// Package e2e holds the scenarios that run nodeboot in real guests. They are
// behind the build tag e2e, and the slow ones behind e2e_all too.
package e2e
