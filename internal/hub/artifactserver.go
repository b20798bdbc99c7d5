package hub

import (
	"errors"

	"github.com/plumbline-gitops/plumbline/internal/hub/registry"
)

var errNoListener = errors.New("the hub serves no artifacts; start it with --artifact-url, or set artifacts.url in its chart")

// artifactEndpoint says where agents get this hub's artifacts.
func (h *Hub) artifactEndpoint() (registry.Endpoint, error) {
	if h.Registry == nil {
		return registry.Endpoint{}, errNoListener
	}
	return h.Registry.Endpoint(), nil
}
