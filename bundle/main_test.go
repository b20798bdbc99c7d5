package bundle_test

import (
	"os"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// noWorkers is the variable that makes the tests a program that does not call UseWorkers.
const noWorkers = "PLUMBLINE_TEST_NO_WORKERS"

func TestMain(m *testing.M) {
	if os.Getenv(noWorkers) == "" {
		bundle.UseWorkers()
	}
	m.Run()
}
