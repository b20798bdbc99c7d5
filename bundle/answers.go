package bundle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle/internal/helm"
)

// Answers is what a chart asked through .Capabilities, and was told. The render is out of date once
// the cluster would answer otherwise. It is stored as JSON.
type Answers struct {
	// APIs says of each API that the chart asked about whether it was served. Those from its own crds folder always are, and are left out.
	APIs map[string]bool `json:"apis,omitempty"`
	// AllAPIs is a digest of the whole list, if the chart read that.
	AllAPIs string `json:"allAPIs,omitempty"`
	// KubeVersion is set if the chart read it.
	KubeVersion string `json:"kubeVersion,omitempty"`
}

// IsZero reports whether nothing was asked.
func (a Answers) IsZero() bool { return len(a.APIs) == 0 && a.AllAPIs == "" && a.KubeVersion == "" }

// Hold reports whether a cluster would give the same answers. An API that is down changes none,
// and nor does a server that is not ready.
func (a Answers) Hold(c Capabilities) bool {
	if c.Unready {
		return true
	}
	for api, served := range a.APIs {
		if !c.isDown(api) && served != slices.Contains(c.APIVersions, api) {
			return false
		}
	}
	sameList := a.AllAPIs == "" || len(c.Unanswered) > 0 || a.AllAPIs == c.digest()
	return sameList && (a.KubeVersion == "" || a.KubeVersion == c.KubeVersion)
}

// LostAPI reports whether a cluster no longer serves an API that the chart was told it has.
func (a Answers) LostAPI(c Capabilities) bool {
	for api, served := range a.APIs {
		if served && !c.Unready && !c.isDown(api) && !slices.Contains(c.APIVersions, api) {
			return true
		}
	}
	return false
}

func (c Capabilities) isDown(api string) bool {
	return slices.ContainsFunc(c.Unanswered, func(down string) bool { return api == down || strings.HasPrefix(api, down+"/") })
}

func (c Capabilities) digest() string {
	digest, _ := digestOf(slices.Compact(slices.Sorted(slices.Values(c.APIVersions)))) // Strings always have JSON.
	return digest
}

// answer fails if a question is about an API that is down, because "not served" would be a guess.
func (c Capabilities) answer(asked helm.Questions) (a Answers, err error) {
	for _, api := range asked.APIs {
		if c.isDown(api) {
			return a, fmt.Errorf("the chart asks for the API %s, which is registered and does not answer; mend its APIService, or delete it", api)
		}
		if a.APIs == nil {
			a.APIs = map[string]bool{}
		}
		a.APIs[api] = slices.Contains(c.APIVersions, api)
	}
	if asked.AllAPIs {
		a.AllAPIs = c.digest()
	}
	if asked.KubeVersion {
		a.KubeVersion = c.KubeVersion
	}
	return a, nil
}
