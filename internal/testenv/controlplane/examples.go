package controlplane

import (
	"context"
	"log"
	"os"
)

// StartForExamples starts a control plane for a test binary's examples, which have no testing.T,
// and points KUBECONFIG at it. It ends the process if it cannot.
func StartForExamples() *ControlPlane {
	plane, err := Start(context.Background(), Options{})
	if err == nil {
		err = os.Setenv("KUBECONFIG", plane.Kubeconfig(Agent))
	}
	if err != nil {
		log.Fatal(err)
	}
	return plane
}
