package core

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// The events in this file tell what became of the stored record.

// Loaded replaces the record with the stored one.
type Loaded struct{ Record record.Record }

func (e Loaded) change(r *record.Record) { *r = e.Record }
func (Loaded) learn(f *Facts)            { f.forgetOptions() }

// RecordDeleted is one way in which a record is Lost or Restored.
const RecordDeleted = "the record was deleted"

// Lost says that the stored record is unusable. It counts as empty, so nothing is pruned on a guess.
type Lost struct {
	onlyRecorded
	How string
}

func (e Lost) change(r *record.Record) {
	r.Notice = e.How + "; a new one was started, and objects that left git before then are not pruned"
}

// Restored says that the stored record is unusable, and that the one in memory takes its place.
type Restored struct {
	onlyRecorded
	How string
}

func (e Restored) change(r *record.Record) {
	r.Notice = e.How + "; it was written again from the agent's memory, and nothing is lost"
}

// Resumed brings the status that an earlier process left. Stored says whether it also left a record.
type Resumed struct {
	Status api.BundleDeploymentStatus
	Stored bool
}

func (e Resumed) change(r *record.Record) {
	if !e.Stored && e.Status.ResourceCounts.DesiredReady > 0 {
		Lost{How: RecordDeleted}.change(r)
	}
	if !isLost(r) || r.Lost != nil {
		return
	}
	for _, resource := range e.Status.Resources {
		r.Lost = append(r.Lost, object.Ref(resource.ObjectReference))
	}
	for _, retained := range e.Status.RetainedStatus {
		r.Lost = append(r.Lost, object.Ref(retained.ObjectReference))
	}
}

func (e Resumed) learn(f *Facts) {
	deployed := meta.FindStatusCondition(e.Status.Conditions, api.ConditionDeployed)
	if deployed == nil || deployed.Status != metav1.ConditionFalse {
		return
	}
	f.Earlier = &Earlier{State: api.State(deployed.Reason), Message: deployed.Message, Wanted: e.Status.Standing.Wanted, Remove: e.Status.Standing.Remove}
	if waiting := meta.FindStatusCondition(e.Status.Conditions, api.ConditionWaiting); waiting != nil {
		f.Earlier.Kind = api.WaitReason(waiting.Reason)
	}
}

// isLost reports whether the record was lost, and nothing has been applied since.
func isLost(r *record.Record) bool { return r.Notice != "" && r.Empty() && r.Inputs == "" }

// WorthStoring reports whether a record that is not stored yet has to be. A bundle that has never
// applied anything needs none, unless it has a notice or an account to remember.
func WorthStoring(r *record.Record) bool {
	return !r.Empty() || r.Unfinished || r.Inputs != "" || r.Notice != "" || r.DefaultAccount
}

// withoutGit keeps what was last known of git, so that a restart while it is away turns nothing into Ready.
func withoutGit(s *State) error {
	r, earlier := &s.Record, s.Facts.Earlier
	switch {
	case earlier != nil && (earlier.State == api.ErrApplied || earlier.State == api.OutOfSync):
		return *earlier
	case earlier != nil || r.Unfinished || r.Operation != nil || !s.Facts.Stored || isLost(r):
		return AwaitingGit{}
	}
	return nil
}
