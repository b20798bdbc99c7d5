package sandbox_test

import (
	"bytes"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/bundle/internal/sandbox"
)

// hoard fills memory that the worker's own check cannot see, and keeps it.
var hoard = sandbox.Define("hoard", func(size int, _ sandbox.Ask) (bool, error) {
	memory, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return false, err
	}
	for rest, page := memory, bytes.Repeat([]byte{1}, 4096); len(rest) > 0; {
		rest = rest[copy(rest, page):]
	}
	time.Sleep(time.Hour)
	return true, nil
})

func TestTheParentHoldsAWorkerToItsMemory(t *testing.T) {
	_, err := hoard.Run(t.Context(), sandbox.Limits{MemoryBytes: 128 << 20}, 256<<20, nil)
	if err == nil || !strings.Contains(err.Error(), "memory limit of 128Mi") || sandbox.IsFailure(err) {
		t.Errorf("got %v", err)
	}
}
