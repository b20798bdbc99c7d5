//go:build !linux

package child

import "syscall"

// tiedToParent leaves the child in the parent's process group: without a
// parent-death signal, that at least lets Ctrl-C end both.
func tiedToParent() *syscall.SysProcAttr { return nil }
