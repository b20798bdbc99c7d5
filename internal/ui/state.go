package ui

import (
	"slices"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// unknown is the state of a deployment that the visitor may not read.
const unknown api.State = "Unknown"

// look is how a state is shown. The sign tells states apart where there is no room for the name.
type look struct {
	state               api.State
	tone, sign, meaning string
}

// looks is ordered by the need for attention.
var looks = []look{
	{heartbeat.Stale, "off", "⊗", "Its hub or agent is silent"},
	{api.ErrApplied, "bad", "×", "Cannot be rendered, compared or applied"},
	{api.Offline, "off", "ø", "The cluster is silent"},
	{api.Modified, "drift", "~", "Applying git would change it"},
	{api.NotReady, "warn", "!", "An object is not healthy"},
	{api.WaitApplied, "busy", "»", "Being applied"},
	{api.OutOfSync, "busy", "↑", "A newer version is held back"},
	{api.Pending, "idle", "…", "Nothing is known yet"},
	{unknown, "idle", "?", "You may not read it"},
	{api.Ready, "good", "✓", "Applied, healthy and without drift"},
}

// rank is lower for a worse state. A state that this version does not know counts as unknown.
func rank(state api.State) int {
	if i := slices.IndexFunc(looks, func(l look) bool { return l.state == state }); i >= 0 {
		return i
	}
	return rank(unknown)
}

func lookOf(state api.State) look { return looks[rank(state)] }

// needsAttention is false for the states that pass by themselves.
func needsAttention(state api.State) bool { return rank(state) <= rank(api.NotReady) }

// toneOf colours the words of health, drift and rollouts.
func toneOf(word string) string {
	switch word {
	case "Healthy", "InSync", string(api.Complete):
		return "good"
	case "Modified", "Missing":
		return "drift"
	case string(api.Progressing), string(api.RollingBack):
		return "busy"
	case string(api.Held), string(api.RolledBack):
		return "warn"
	case string(api.Failed), string(api.Stalled):
		return "bad"
	}
	return "idle"
}

// tally counts deployments by the rank of their state.
type tally [10]int

func (t *tally) add(state api.State, n int) { t[rank(state)] += n }

func (t tally) of(state api.State) int { return t[rank(state)] }

func (t tally) total() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

// worst is Pending where there is nothing to count.
func (t tally) worst() api.State {
	if i := slices.IndexFunc(t[:], func(n int) bool { return n > 0 }); i >= 0 {
		return looks[i].state
	}
	return api.Pending
}

func tallyOf(s api.Summary) (t tally) {
	for state, n := range map[api.State]int{
		api.Ready: s.Ready, api.NotReady: s.NotReady, api.WaitApplied: s.WaitApplied, api.ErrApplied: s.ErrApplied,
		api.OutOfSync: s.OutOfSync, api.Modified: s.Modified, api.Pending: s.Pending, api.Offline: s.Offline,
	} {
		t.add(state, n)
	}
	return t
}

// worstFirst orders by state, and then by name.
func worstFirst(a, b api.State, aName, bName string) int {
	if order := rank(a) - rank(b); order != 0 {
		return order
	}
	return strings.Compare(aName, bName)
}
