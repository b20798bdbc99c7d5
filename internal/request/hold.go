package request

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// TimeFormat shows a time that has been converted to UTC.
const TimeFormat = "2006-01-02 15:04:05 UTC"

// Holds returns the pauses and rollbacks that are in force on a GitRepo, a Bundle or a Cluster.
func Holds(o metav1.Object) (holds []api.Hold) {
	s := specOf(o)
	add := func(r api.ActionRequest, automatic bool) {
		holds = append(holds, api.Hold{Kind: s.kind, Name: o.GetName(), ActionRequest: r, Automatic: automatic})
	}
	if *s.paused {
		r, _ := Find(o, api.ActionPause, "")
		r.Action = api.ActionPause
		add(r, false)
	}
	for _, r := range *s.requests {
		if r.Action == api.ActionPause && r.Cluster != "" {
			add(r, false)
		}
	}
	if b, ok := o.(*api.Bundle); ok {
		if r, found := automaticRollback(b); found {
			add(r, true)
		}
		if r, automatic, found := syncRollback(b); found {
			add(r, automatic)
		}
		for _, r := range Rollbacks(b, b.Status.Commit) {
			add(r, false)
		}
	}
	return holds
}

// Subject names what a hold is on, as the commands take it.
func Subject(h api.Hold) string {
	return strings.ToLower(strings.TrimPrefix(h.Kind, "Git")) + "/" + h.Name
}

// Describe says what a hold does, who asked for it, when and why. It completes "The bundle is".
// The text holds a user's own words.
func Describe(h api.Hold) string {
	text := "paused"
	if back := h.Rollback; h.Action == api.ActionRollback && back != nil {
		text = fmt.Sprintf("rolled back from %.10s to %.10s", back.From, back.To)
		if back.Syncs > 0 {
			text = "rolled back to the charts from before its last sync"
		}
	}
	if h.Cluster != "" {
		text += " on " + h.Cluster
	}
	switch {
	case h.Automatic:
		text += " by autoRollback"
	case h.By != "":
		text += " by " + h.By
	default:
		text += " by a direct edit of its spec"
	}
	if !h.At.IsZero() {
		text += " at " + h.At.UTC().Format(TimeFormat)
	}
	if h.Until != nil {
		text += ", until " + h.Until.UTC().Format(TimeFormat)
	}
	if h.Reason != "" {
		text += ": " + h.Reason
	}
	return text
}

// Sentence is Describe with the hold's subject.
func Sentence(h api.Hold) string { return Subject(h) + " is " + Describe(h) }

// Column returns what kubectl shows of the holds that bear on an object: the first in full, and the number of the others.
func Column(o metav1.Object, holds []api.Hold) string {
	if len(holds) == 0 {
		return ""
	}
	text := Sentence(holds[0])
	if holds[0].Kind == specOf(o).kind {
		text = Describe(holds[0])
	}
	if len(holds) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(holds)-1)
	}
	return text
}
