package grant

import (
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/gitsource"
)

// ChartAccess adds what a GitRepo's spec says about reaching its charts to the credentials from its Secrets.
func ChartAccess(spec api.GitRepoSpec, git gitsource.Credentials, charts chartsource.Access) chartsource.Access {
	charts.URLRegex, charts.CABundle, charts.InsecureSkipTLSVerify = spec.HelmRepoURLRegex, spec.CABundle, spec.InsecureSkipTLSVerify
	charts.Repo = gitsource.Remote{URL: spec.Repo, Credentials: git}
	charts.AllowLocal = strings.HasPrefix(spec.Repo, "file://")
	if charts.Default.KnownHosts == nil {
		charts.Default.KnownHosts = git.KnownHosts
	}
	return charts
}
