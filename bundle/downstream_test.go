package bundle_test

import (
	"fmt"
	"testing"
)

func TestDownstreamResourcesOfCustomizationsAreAppendedOnce(t *testing.T) {
	d := scene{files: files{"fleet.yaml": `downstreamResources: [{kind: secret, name: a}, {kind: CONFIGMAP, name: a}]
targetCustomizationMode: AllMatches
targetCustomizations:
- {clusterSelector: {}, downstreamResources: [{kind: Secret, name: b}, {kind: Secret, name: a}]}
- {clusterName: another, downstreamResources: [{kind: Secret, name: c}]}
- {clusterSelector: {}, downstreamResources: [{kind: Secret, name: d}]}
`}}.deploy(t)
	equal(t, fmt.Sprint(d.Options.DownstreamResources), "[Secret a ConfigMap a Secret b Secret d]")
}

func TestMalformedDownstreamResourcesAreErrors(t *testing.T) {
	for entry, message := range map[string]string{
		"{kind: Secret}":                "downstreamResources[0]: needs a kind and a name",
		"{name: a}":                     "downstreamResources[0]: needs a kind and a name",
		"{kind: Service, name: a}":      `"Service" is not one of Secret, ConfigMap`,
		"{kind: Secret, name: other/a}": `"other/a" is not valid`,
	} {
		scene{files: files{"fleet.yaml": "downstreamResources: [" + entry + "]"}}.fails(t, "fleet.yaml:1", message)
	}
}
