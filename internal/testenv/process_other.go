//go:build !linux

package testenv

import "syscall"

// dieWithParent has nothing to ask of this kernel: the janitor kills the child.
func dieWithParent(*syscall.SysProcAttr) {}
