package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Journal is an agent's log of one bundle, with what has happened since its last entry.
// Every text that it is given must be free of secret values.
type Journal struct {
	Log api.Log
	// earlier is the commit that ran when the agent started, for a log that does not say.
	earlier string
	// written counts, by action, the writes of a deployment that is not complete yet.
	written                    map[string]int
	deleted, spared, corrected []api.LogObject
	// kept holds the objects that have been entered as kept.
	kept []api.LogObject
}

// Resume returns the journal that follows the last status of an earlier process.
func Resume(last api.BundleDeploymentStatus) Journal {
	j := Journal{Log: last.Log}
	if status.IsDeployed(last) || last.State == api.OutOfSync {
		j.earlier = last.Commit
	}
	return j
}

// Wrote notes a write that deploys a commit.
func (j *Journal) Wrote(action string) {
	if j.written == nil {
		j.written = map[string]int{}
	}
	j.written[action]++
}

// Deleted notes the deletion of an object that left git.
func (j *Journal) Deleted(name string) { j.deleted = append(j.deleted, api.LogObject{Name: name}) }

// Spared notes an object that left git, stays, and belongs to no bundle any more.
func (j *Journal) Spared(name, reason string) {
	j.spared = append(j.spared, api.LogObject{Name: name, Note: reason})
}

// Corrected notes a correction. The writer is the field manager whose edit was undone.
func (j *Journal) Corrected(name, writer string) {
	j.corrected = append(j.corrected, api.LogObject{Name: name, Note: "undid an edit by " + writer})
}

// Report is where a bundle stands when its status is written.
type Report struct {
	Now    time.Time
	Status api.BundleDeploymentStatus
	// Commit is the one that the bundle is to have, or that removes it. Info describes it.
	Commit string
	Info   api.CommitInfo
	// Rollback means that the commit takes the place of a later one.
	Rollback bool
	// Removing is set while the bundle is to be removed, and Removed once that is done.
	Removing, Removed bool
	// RepoDeleted means that the removal is that of the whole GitRepo, which no commit has caused.
	RepoDeleted bool
	// Kept lists all objects that left git and stay, each with its reason.
	Kept []api.LogObject
}

// Enter adds what has happened since the last report. The same report again adds nothing.
func (j *Journal) Enter(r Report) {
	if !r.Removing {
		j.enterDeployment(r)
	}
	if len(j.deleted) > 0 {
		j.add(r, api.LogEntry{Event: api.EventDeleted, Commit: r.Commit, Objects: sorted(j.deleted)})
		j.deleted = nil
	}
	if kept := append(j.newlyKept(r), j.spared...); len(kept) > 0 {
		j.add(r, api.LogEntry{Event: api.EventKept, Commit: r.Commit, Objects: sorted(kept)})
		j.spared = nil
	}
	j.enterFailure(r)
	switch {
	case r.Removed && last(j.Log, Deployments).Event != api.EventRemoved && (j.earlier != "" || len(j.Log.Entries) > 0):
		j.add(r, api.LogEntry{Event: api.EventRemoved, Commit: r.Commit})
	case !r.Removing:
		j.enterDrift(r)
	}
}

func (j *Journal) add(r Report, e api.LogEntry) {
	e.Time = metav1.NewMicroTime(r.Now)
	if r.RepoDeleted && e.Event != api.EventFailed {
		e.Commit, e.Message = "", "the GitRepo was deleted"
	}
	if e.Commit != "" && e.Commit == r.Commit {
		e.Author, e.Subject = r.Info.Author, r.Info.Subject
	}
	j.Log = Add(j.Log, e)
}

func (j *Journal) enterDeployment(r Report) {
	if !status.IsDeployed(r.Status) || r.Status.Commit == "" {
		return
	}
	running := j.earlier
	switch e := last(j.Log, Deployments); e.Event {
	case api.EventDeployed:
		running = e.Commit
	case api.EventRemoved:
		running = ""
	default:
	}
	if r.Status.Commit == running && len(j.written) == 0 {
		if last(j.Log, Deployments, Failures).Event == api.EventFailed {
			j.add(r, api.LogEntry{Event: api.EventRecovered, Commit: running})
		}
		return
	}
	var parts []string
	if r.Rollback {
		parts = append(parts, "as a rollback")
	}
	if versions := status.Versions(r.Status.Pins); versions != "" {
		parts = append(parts, versions)
	}
	for _, action := range slices.Sorted(maps.Keys(j.written)) {
		parts = append(parts, fmt.Sprint(j.written[action], " ", action))
	}
	j.add(r, api.LogEntry{Event: api.EventDeployed, Commit: r.Status.Commit, Message: strings.Join(parts, ", ")})
	j.written = nil
	if len(r.Kept) == 0 {
		j.kept, j.Log.Kept = nil, ""
	}
}

func (j *Journal) enterFailure(r Report) {
	deployed := meta.FindStatusCondition(r.Status.Conditions, api.ConditionDeployed)
	if deployed == nil || deployed.Reason != string(api.ErrApplied) || !status.HasFailed(r.Status) {
		return
	}
	if e := last(j.Log, Deployments, Failures); e.Event != api.EventFailed || e.Commit != r.Status.Commit {
		j.add(r, api.LogEntry{Event: api.EventFailed, Commit: r.Status.Commit, Message: deployed.Message})
	}
}

// newlyKept returns the kept objects that have not been entered, and takes them as entered.
func (j *Journal) newlyKept(r Report) (fresh []api.LogObject) {
	if len(r.Kept) == 0 {
		return nil
	}
	kept := sorted(r.Kept)
	known := make(map[string]bool, len(j.kept))
	for _, o := range j.kept {
		known[o.Name] = true
	}
	var names []byte
	for _, o := range kept {
		names = fmt.Appendln(names, o.Name)
		if !known[o.Name] {
			fresh = append(fresh, o)
		}
	}
	digest := object.Digest(names)[:12]
	if digest == j.Log.Kept {
		fresh = nil
	}
	j.kept, j.Log.Kept = kept, digest
	return fresh
}

// enterDrift enters which fields differ, so a field whose value keeps changing makes one entry.
func (j *Journal) enterDrift(r Report) {
	if len(j.corrected) > 0 {
		j.add(r, api.LogEntry{Event: api.EventCorrected, Objects: sorted(j.corrected)})
		j.corrected = nil
	}
	s, before := r.Status, last(j.Log, Drift)
	if len(s.ModifiedStatus) == 0 {
		if before.Event == api.EventDrifted && meta.IsStatusConditionTrue(s.Conditions, api.ConditionInSync) {
			j.add(r, api.LogEntry{Event: api.EventDriftEnded, Message: "the objects match git again, or a rule allows the difference"})
		}
		return
	}
	counts := s.ResourceCounts
	e := api.LogEntry{Event: api.EventDrifted, MoreObjects: counts.Modified + counts.Missing + counts.Orphaned - len(s.ModifiedStatus)}
	for _, m := range s.ModifiedStatus {
		e.Objects = append(e.Objects, api.LogObject{Name: object.Ref(m.ObjectReference).String(), Note: driftNote(m)})
	}
	if e = bounded(e); before.Event != e.Event || !slices.Equal(before.Objects, e.Objects) || before.MoreObjects != e.MoreObjects {
		j.add(r, e)
	}
}

func driftNote(m api.ModifiedStatus) string {
	switch {
	case m.Missing:
		return "missing"
	case m.Delete:
		return "left git, and could not be deleted"
	}
	var paths, writers []string
	for _, f := range m.Fields {
		paths = append(paths, f.Path)
		if f.Writer != "" && !slices.Contains(writers, f.Writer) {
			writers = append(writers, f.Writer)
		}
	}
	note := cut(strings.Join(paths, ", "), maxName)
	if len(writers) > 0 {
		note += ", written by " + strings.Join(writers, " and ")
	}
	return note
}

func sorted(objects []api.LogObject) []api.LogObject {
	return slices.Compact(slices.SortedFunc(slices.Values(objects), func(a, b api.LogObject) int { return cmp.Compare(a.Name, b.Name) }))
}
