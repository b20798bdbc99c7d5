package diff

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

var plane *controlplane.ControlPlane

func TestMain(m *testing.M) {
	plane = controlplane.StartForExamples()
	defer plane.Stop()
	m.Run()
}
