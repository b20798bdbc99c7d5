// Package limits gathers the bounds on what a repository or a visitor may cost, and their flags.
package limits

import (
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/gitsource"
)

// Set holds every limit of a process. A zero field takes its default.
type Set struct {
	Git    gitsource.Limits
	Bundle bundle.Limits
	Charts chartsource.Limits
	Web    Web
}
