// Package release is the state machine of a canary release. It is pure: it
// reads no clock, calls no client and names no router.
package release
