package verdict

// quickDaemon are the cases that `make test-quick` plays with a daemon. Each costs seconds, and stands for a mechanism.
var quickDaemon = []string{
	// The verdict: what watches must catch, and what must not count as drift.
	"drift/labels-stripped-then-edited",
	"drift/corrected",
	"quiet/sidecar-injected",
	"rules/ignored-value-survives-an-apply",
	// Applying: the local merge, and recreation.
	"change/removed-field-had-a-second-owner",
	"change/recreated-by-opt-in",
	// Pruning, and the guards against losing data.
	"prune/object-moved-between-bundles",
	"prune/crd-and-claim-are-kept",
	"prune/empty-render-is-held",
	// Helm: hooks.
	"helm/hook-runs-once-and-is-not-drift",
}

// quickOnce are those that it plays with a new process for every look. Each fails if the record forgets something.
var quickOnce = []string{
	"prune/object-removed",
	"helm/random-value-is-rendered-once",
}
