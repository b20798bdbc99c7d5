package operate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Reach is one bundle on one cluster that an action concerns.
type Reach struct {
	Repo, Bundle, Cluster string
	// Running and Wanted are commits. Either may be empty.
	Running, Wanted string
	// Drift lists the edited and missing objects. Drifted also counts those that the status has no room for.
	Drift   []api.ModifiedStatus
	Drifted int
	// Hooks are those of the running commit that a sync runs.
	Hooks []string
	// Offline and Paused say that the cluster would not act now. Held says what else keeps a change from it.
	Offline, Paused bool
	Held            string

	// silence is set if it is the hub or a standalone agent that has fallen silent, and says since when.
	silence string
	// newest is the commit that the bundle's clusters are being given.
	newest string
	edits  api.CorrectionTarget
	// deployment holds the agent's answers, and owner takes the requests.
	deployment client.ObjectKey
	owner      Target
}

func reachOf(d *api.BundleDeployment, at place, onlyObject string) Reach {
	s, standing := d.Status, status.StandingOf(d, at.bundle)
	r := Reach{
		Repo: d.Spec.Repo, Bundle: d.Spec.Bundle, Cluster: d.Spec.Cluster, Running: standing.Running, Wanted: standing.Wanted, Hooks: s.Hooks,
		Offline: s.State == api.Offline, Paused: request.Paused(at.repo, d.Spec.Cluster),
		newest: standing.Wanted, edits: api.CorrectionTarget{Bundle: d.Spec.Bundle},
		deployment: client.ObjectKeyFromObject(d), owner: Target{Kind: Repo, Namespace: at.repo.Namespace, Name: d.Spec.Repo},
	}
	if standing.Reason == api.WaitCommit { // An action goes by the commit that the rollback returned to, and runs that one's hooks.
		r.Wanted = r.Running
	}
	if at.bundle != nil {
		r.owner = Target{Kind: Bundle, Namespace: at.cluster.Namespace, Name: d.Spec.Bundle}
		r.edits.Cluster = d.Spec.Cluster
		r.newest = at.bundle.Status.Commit + at.bundle.Status.Rollout.Commit
		r.Offline = r.Offline || at.cluster.Status.Agent.LastSeen != nil
		r.Paused = r.Paused || request.Paused(at.bundle, d.Spec.Cluster) || at.cluster.Spec.Paused
		if status.IsHeldBack(d) {
			r.Held = standing.Message
		}
	}
	for _, m := range s.ModifiedStatus {
		key := status.ObjectKey(m.ObjectReference)
		if m.Delete || onlyObject != "" && !strings.EqualFold(key, strings.Replace(onlyObject, "//", "/", 1)) {
			continue
		}
		r.Drift = append(r.Drift, m)
		if digest := s.Edits.Objects[key]; digest != "" {
			r.edits.Objects = append(r.edits.Objects, digest)
		}
	}
	r.Drifted = len(r.Drift)
	if onlyObject == "" && r.Drifted > 0 {
		r.edits.All = s.Edits.All
		r.Drifted = max(r.Drifted, s.ResourceCounts.Modified+s.ResourceCounts.Missing)
	}
	return r
}

// String names the bundle and the cluster.
func (r Reach) String() string { return r.Bundle + " on " + r.Cluster }

// Commits says what runs, and what is wanted if that differs.
func (r Reach) Commits() string {
	running := "runs " + cmp.Or(status.Abbreviate(r.Running), "nothing yet")
	if r.Wanted == "" || r.Wanted == r.Running {
		return running
	}
	return running + ", wants " + status.Abbreviate(r.Wanted)
}

// Obstacle says why the action would not take effect there now, or returns "".
func (r Reach) Obstacle(action api.Action) string {
	correct := action == api.ActionCorrect
	switch {
	case r.silence != "":
		return r.silence
	case r.Offline && correct:
		return "the cluster is offline, so its drift is unknown; correct it when it is back"
	case r.Offline:
		return "the cluster is offline, and acts only when it is back"
	case action == api.ActionPause || action == api.ActionResume:
		return ""
	case r.Paused && correct:
		return "it is paused, which stops corrections; resume it first"
	case r.Paused:
		return "it is paused, and acts only when it is resumed"
	case !correct:
		return r.Held
	case r.Drifted > 0 && r.edits.All == "" && len(r.edits.Objects) == 0:
		return "its agent is too old to correct on request; upgrade the agent"
	}
	return ""
}

// Edits describes the first few drifted objects, without values.
func (r Reach) Edits(most int) (lines []string) {
	const mostFields = 3
	for _, m := range r.Drift[:min(len(r.Drift), most)] {
		var paths []string
		for _, f := range m.Fields[:min(len(m.Fields), mostFields)] {
			paths = append(paths, f.Path)
		}
		if more := len(m.Fields) + m.MoreFields - len(paths); more > 0 && len(paths) > 0 {
			paths = append(paths, fmt.Sprintf("and %d more", more))
		}
		what := cmp.Or(strings.Join(paths, ", "), "modified")
		if m.Missing {
			what = "missing"
		}
		if i := slices.IndexFunc(m.Fields, func(f api.FieldStatus) bool { return f.Writer != "" }); i >= 0 {
			what += " (by " + m.Fields[i].Writer + ")"
		}
		lines = append(lines, status.ObjectKey(m.ObjectReference)+": "+what)
	}
	if rest := r.Drifted - len(lines); rest > 0 {
		lines = append(lines, fmt.Sprintf("%d more of its objects", rest))
	}
	return lines
}

// Concerns returns the reaches to show for an action, those with something to say first. A correction concerns only those.
func (p Preview) Concerns(action api.Action) []Reach {
	var notable, rest []Reach
	for _, r := range p.Reaches {
		switch {
		case r.Drifted > 0 || r.Offline || action != api.ActionCorrect && r.Obstacle(action) != "":
			notable = append(notable, r)
		case action != api.ActionCorrect:
			rest = append(rest, r)
		}
	}
	return append(notable, rest...)
}

// DefaultReturns says where a rollback of a repository would take its bundles, on one cluster or, if that is empty, on all.
func DefaultReturns(bundles []*api.Bundle, cluster string) (lines []string) {
	var all []api.Bundle
	for _, b := range bundles {
		all = append(all, *b)
	}
	if synced := lastSynced(all); len(synced) > 0 && cluster == "" {
		for _, b := range synced {
			lines = append(lines, b.Name+backFromSync)
		}
		return lines
	}
	for _, b := range lastChanged(all) {
		if good, found := request.LastGood(&b, cluster); found {
			lines = append(lines, fmt.Sprintf("%s goes back from %s to %s", b.Name, status.Abbreviate(b.Status.Commit), status.Abbreviate(good.Commit)))
		} else {
			lines = append(lines, b.Name+" has no earlier good commit, and stays")
		}
	}
	return lines
}
