package testenv

import "syscall"

// dieWithParent has the kernel kill the child, even if the janitor is gone too.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
