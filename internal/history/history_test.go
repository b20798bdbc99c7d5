package history

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

var monday = time.Date(2026, 3, 16, 0, 0, 0, 0, time.UTC)

func at(hours int) metav1.MicroTime {
	return metav1.NewMicroTime(monday.Add(time.Duration(hours) * time.Hour))
}

func brief(entries ...api.LogEntry) string {
	var all []string
	for _, e := range entries {
		words := []string{string(e.Event), e.Commit, e.Cluster, e.By}
		for _, o := range e.Objects {
			words = append(words, o.Name)
		}
		all = append(all, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return strings.Join(all, ", ")
}

func TestFlappingDriftPushesOutNoDeployment(t *testing.T) {
	log := Add(api.Log{}, api.LogEntry{Time: at(0), Event: api.EventDeployed, Commit: "a"})
	var hub api.Log
	for i := range 300 {
		log = Add(log, api.LogEntry{Time: at(0), Event: api.EventDrifted, Objects: []api.LogObject{{Name: fmt.Sprint("ConfigMap shop/", i)}}})
		hub = Merge(hub, FromAgent(Recent(log)))
	}
	if log.Entries[0].Event != api.EventDeployed || sizeOf(log) > 9<<10 || len(log.Dropped) != 1 {
		t.Errorf("the log begins with %s, has %d bytes, and has dropped %v", log.Entries[0].Event, sizeOf(log), log.Dropped)
	}
	if !equality.Semantic.DeepEqual(hub, log) || !equality.Semantic.DeepEqual(Merge(hub, Recent(log)), hub) {
		t.Errorf("a hub that saw each report has %d entries and has dropped %v; the agent has %d and %v", len(hub.Entries), hub.Dropped, len(log.Entries), log.Dropped)
	}
	late := Merge(api.Log{}, Recent(log))
	if len(late.Entries) != 1+reportedEntries || !late.Dropped[string(Drift)].After(log.Dropped[string(Drift)].Time) {
		t.Errorf("a hub that missed reports has %d entries, and admits to %v", len(late.Entries), late.Dropped)
	}
}

func TestAnAgentNamesNoActorAndKeepsToTheBounds(t *testing.T) {
	long := strings.Repeat("x", 5000)
	reported := api.Log{Dropped: map[string]metav1.MicroTime{long: at(1), string(Pauses): at(1)}, Kept: long}
	for i := range 200 {
		for event := range topicOf {
			reported.Entries = append(reported.Entries, api.LogEntry{
				Time: at(i), Event: event, By: "admin", Reason: "admin", Cluster: "other", Commit: long, Message: long, Subject: long,
				Objects: slices.Repeat([]api.LogObject{{Name: long, Note: long}}, 20),
			})
		}
	}
	believed := FromAgent(reported)
	for _, e := range believed.Entries {
		if e.By+e.Reason+e.Cluster != "" || !topicOf[e.Event].isAgents() || len(e.Objects)+e.MoreObjects != 20 {
			t.Fatalf("believed %s by %q, with %d and %d objects", e.Event, e.By, len(e.Objects), e.MoreObjects)
		}
	}
	if size := sizeOf(believed); size*PageSize > 1<<20 || len(believed.Entries) == 0 || !believed.Dropped[string(Pauses)].Time.IsZero() {
		t.Errorf("%d entries take %d bytes, and %d topics are cut", len(believed.Entries), size, len(believed.Dropped))
	}
	if !equality.Semantic.DeepEqual(FromAgent(believed), believed) {
		t.Error("bounding a bounded log changes it")
	}
}

func TestJournal(t *testing.T) {
	deployed := func(commit string) Report {
		return Report{Commit: commit, Status: status.Bundle{Commit: commit}.Status()}
	}
	failed := func(commit, why string) Report {
		return Report{Commit: commit, Status: status.Bundle{Commit: commit, Failure: errors.New(why)}.Status()}
	}
	drifted := func(value string) Report {
		r := deployed("a")
		r.Status.ResourceCounts.Modified = 1
		r.Status.ModifiedStatus = []api.ModifiedStatus{{
			ObjectReference: api.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Name: "web"}, Fields: []api.FieldStatus{{Path: "/data/v", Live: value}},
		}}
		return r
	}
	keeping := func(r Report, names ...string) Report {
		for _, name := range names {
			r.Kept = append(r.Kept, api.LogObject{Name: name})
		}
		return r
	}
	waiting := Report{Commit: "b", Status: status.Bundle{Commit: "b", Failure: errors.New("not ready"), Reason: api.WaitDependency}.Status()}
	removed := Report{Commit: "b", Removing: true, Removed: true}
	restart := func(j *Journal) { *j = Journal{Log: j.Log} }
	for name, c := range map[string]struct {
		steps []any
		want  string
	}{
		"a restart enters nothing":      {[]any{deployed("a"), restart, deployed("a"), deployed("b")}, "Deployed a, Deployed b"},
		"nor does an upgrade":           {[]any{func(j *Journal) { *j = Resume(deployed("a").Status) }, deployed("a")}, ""},
		"new values at the same commit": {[]any{deployed("a"), func(j *Journal) { j.Wrote("updated") }, deployed("a")}, "Deployed a, Deployed a"},
		"a failure is no deployment":    {[]any{deployed("a"), failed("b", "x"), failed("b", "y"), deployed("a")}, "Deployed a, Failed b, Recovered a"},
		"a dependency is no failure":    {[]any{deployed("a"), waiting, deployed("b")}, "Deployed a, Deployed b"},
		"a busy field is one entry":     {[]any{drifted("1"), drifted("2"), restart, drifted("3"), deployed("a")}, "Deployed a, Drifted ConfigMap web, DriftEnded"},
		"a correction ends the drift":   {[]any{drifted("1"), func(j *Journal) { j.Corrected("web", "kubectl") }, deployed("a")}, "Deployed a, Drifted ConfigMap web, Corrected web"},
		"each kept object once":         {[]any{keeping(deployed("a"), "x"), restart, keeping(deployed("a"), "x"), keeping(deployed("b"), "x", "y")}, "Deployed a, Kept a x, Deployed b, Kept b y"},
		"kept again after its return":   {[]any{keeping(deployed("a"), "x"), deployed("b"), keeping(deployed("c"), "x")}, "Deployed a, Kept a x, Deployed b, Deployed c, Kept c x"},
		"a removal, and its rollback": {
			[]any{deployed("a"), func(j *Journal) { j.Deleted("web") }, keeping(removed, "claim"), restart, keeping(removed, "claim"), deployed("a")},
			"Deployed a, Deleted b web, Kept b claim, Removed b, Deployed a",
		},
	} {
		var j Journal
		for _, step := range c.steps {
			switch step := step.(type) {
			case Report:
				step.Now = monday
				j.Enter(step)
			case func(*Journal):
				step(&j)
			}
		}
		if got := brief(j.Log.Entries...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRequests(t *testing.T) {
	by := func(action api.Action, user, cluster string) api.ActionRequest {
		return api.ActionRequest{Action: action, Cluster: cluster, Request: api.Request{By: user, At: metav1.NewTime(monday)}}
	}
	spec := func(paused bool, requests ...api.ActionRequest) api.Bundle {
		return api.Bundle{Spec: api.BundleSpec{Paused: paused, Requests: requests}, Status: api.BundleStatus{Commit: "b"}}
	}
	pause, resume, timed := by(api.ActionPause, "first", ""), by(api.ActionResume, "second", ""), by(api.ActionPause, "first", "edge")
	timed.Until = &metav1.Time{Time: monday.Add(time.Minute)}
	rollback := by(api.ActionRollback, "first", "edge")
	rollback.Rollback = &api.Rollback{From: "b", To: "a"}
	mended := spec(false, rollback)
	mended.Status.Commit = "c"
	automatic := api.Bundle{Status: api.BundleStatus{Commit: "b", History: []api.Revision{{Commit: "b", Failure: "crashed"}}, Rollout: api.RolloutStatus{Commit: "a"}}}
	for name, c := range map[string]struct {
		versions []api.Bundle
		want     string
	}{
		"pause and resume":                  {[]api.Bundle{spec(true, pause), spec(true, pause), spec(false, resume)}, "Paused first, Resumed second"},
		"a direct edit is nobody's":         {[]api.Bundle{spec(true, pause), spec(false, pause), spec(true)}, "Paused first, Resumed, Paused"},
		"an old stamp gets no credit":       {[]api.Bundle{spec(false, resume), spec(true, resume), spec(false, resume)}, "Resumed second, Paused, Resumed"},
		"a pause on one cluster runs out":   {[]api.Bundle{spec(false, timed), spec(false)}, "Paused edge first, Resumed edge"},
		"a resume of all clusters":          {[]api.Bundle{spec(false, timed), spec(false, resume)}, "Paused edge first, Resumed second"},
		"a commit ends a rollback":          {[]api.Bundle{spec(false, rollback), mended, spec(false)}, "RolledBack a edge first, RollbackEnded edge"},
		"a rollback on one cluster":         {[]api.Bundle{spec(false, rollback), spec(false, by(api.ActionUndoRollback, "second", "edge"))}, "RolledBack a edge first, RollbackEnded edge second"},
		"an automatic rollback":             {[]api.Bundle{automatic, automatic, spec(false)}, "RolledBack a"},
		"a sync by a direct edit":           {[]api.Bundle{{Spec: api.BundleSpec{ForceSyncGeneration: 1}}, {Spec: api.BundleSpec{ForceSyncGeneration: 2}}}, "SyncRequested, SyncRequested"},
		"corrections by two, one by one":    {[]api.Bundle{spec(false, by(api.ActionCorrect, "first", "")), spec(false, by(api.ActionCorrect, "second", ""))}, "CorrectionRequested first, CorrectionRequested second"},
		"a correction that leaves the list": {[]api.Bundle{spec(false, by(api.ActionCorrect, "first", "")), spec(false)}, "CorrectionRequested first"},
	} {
		var h api.History
		for i, b := range c.versions {
			b.Generation = int64(i + 2)
			new(Observer).enter(&h, subjectOf(&b), at(1).Time) // Each version meets a new process.
		}
		if got := brief(LogOf(&h, "").Entries...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFilter(t *testing.T) {
	stored := func(content, repo, bundle, cluster string, entries ...api.LogEntry) api.History {
		h := api.History{Repo: repo, Bundle: bundle, Logs: []api.ClusterLog{{Cluster: cluster, Log: api.Log{Entries: entries}}}}
		h.Labels = map[string]string{ContentLabel: content}
		return h
	}
	deployed := func(hours int, commit string) api.LogEntry {
		return api.LogEntry{Time: at(hours), Event: api.EventDeployed, Commit: commit, By: "forged"}
	}
	paused := func(hours int, user, cluster string) api.LogEntry {
		return api.LogEntry{Time: at(hours), Event: api.EventPaused, By: user, Cluster: cluster}
	}
	all := []api.History{
		stored(Reported, "shop", "web", "edge", deployed(1, "a"), deployed(30, "b"), deployed(50, "c")),
		stored(Reported, "bank", "db", "core", deployed(2, "x")),
		stored(Requested, "shop", "", "", paused(31, "repo-owner", "")),
		stored(Requested, "shop", "web", "", paused(32, "bundle-owner", "other")),
		stored(Requested, "", "", "core", paused(33, "cluster-owner", "")),
		stored(Requested, "bank", "", "", api.LogEntry{Time: at(34), Event: api.EventCorrectionRequested, Objects: []api.LogObject{{Name: "cache on core"}}}),
	}
	for name, c := range map[string]struct {
		Filter
		entries, running string
	}{
		"a cluster on Tuesday": {Filter{Cluster: "edge", Since: at(24).Time, Until: at(48).Time}, "Paused repo-owner, Deployed b edge", "Deployed a edge"},
		"a bundle":             {Filter{Bundle: "db"}, "Paused core cluster-owner, Deployed x core", ""},
		"a topic":              {Filter{Repo: "shop", Topics: []Topic{Pauses}}, "Paused other bundle-owner, Paused repo-owner", ""},
		"a pattern, a limit":   {Filter{Cluster: "e*", Until: at(31).Time, Limit: 1}, "Deployed b edge", "Deployed b edge"},
		"a corrected bundle":   {Filter{Bundle: "cache"}, "CorrectionRequested cache on core", ""},
		"an unknown name":      {Filter{Bundle: "none"}, "", ""},
	} {
		text := func(entries []Entry) string {
			var plain []api.LogEntry
			for _, e := range entries {
				plain = append(plain, e.LogEntry)
			}
			return brief(plain...)
		}
		if got := c.Apply(all, nil); text(got.Entries) != c.entries || text(got.Running) != c.running {
			t.Errorf("%s: got %q, with %q running", name, text(got.Entries), text(got.Running))
		}
	}
}
