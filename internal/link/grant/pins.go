package grant

import (
	"fmt"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Pins returns stored pins as package bundle takes them.
func Pins(stored []api.Pin) (pins []bundle.Pin) {
	for _, pin := range stored {
		pins = append(pins, bundle.Pin(pin))
	}
	return pins
}

// StoredPins is the reverse of Pins.
func StoredPins(pins []bundle.Pin) (stored []api.Pin) {
	for _, pin := range pins {
		stored = append(stored, api.Pin(pin))
	}
	return stored
}

// Pinned returns an offer's version with the bytes of its downloads. Without pins it is the same.
func Pinned(version string, pins []api.Pin) string {
	if len(pins) == 0 {
		return version
	}
	text := []byte(version)
	for _, pin := range pins {
		text = fmt.Appendf(text, " %s %s", pin.ID, pin.Digest)
	}
	return object.Digest(text)
}

// Gives reports whether the offer, with the grant's pins, is the granted version.
func (o Offer) Gives(g *api.Grant) bool {
	return Pinned(o.Version(g.Source, g.Sync), g.Pins) == g.Version
}
