package bundle_test

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func TestMain(m *testing.M) {
	bundle.UseWorkers()
	m.Run()
}
