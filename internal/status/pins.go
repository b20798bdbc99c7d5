package status

import (
	"regexp"
	"slices"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

var commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

// Versions names what each download resolved to, as in "app 1.2.3, redis 7.0.1". One without a version shows its digest.
func Versions(pins []api.Pin) string {
	var names []string
	for _, pin := range pins {
		version := pin.Version
		switch {
		case version == "":
			version = pin.Digest[:min(len(pin.Digest), len("sha256:")+12)]
		case commitHash.MatchString(version):
			version = Abbreviate(version)
		}
		if name := pin.Name + " " + version; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return Text(strings.Join(names, ", "))
}

// PinsOf returns all pins of a revision, in the history of a hub or of an agent.
func PinsOf(r api.Revision) []api.Pin {
	pins := slices.Clone(r.Pins)
	if r.Pinning != nil {
		for _, resolution := range r.Pinning.Resolutions {
			pins = append(pins, resolution.Pins...)
		}
	}
	return pins
}
