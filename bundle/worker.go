package bundle

import "github.com/plumbline-gitops/plumbline/bundle/internal/sandbox"

// UseWorkers makes this program run templates and kustomize in workers: child processes of its own
// executable. Call it first thing in main. In a worker it serves the parent, and never returns.
//
// Without it they run in the calling process, one at a time. Limits.TemplateTime and
// Limits.TemplateBytes then do not hold, and Helm and kustomize may print notices that quote values
// from the repository. A chart that takes values from a Secret is refused, so that none reaches a
// log. So call it unless you trust every repository that you render.
func UseWorkers() { sandbox.Serve() }
