package grant

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

// newOffer returns the offer of a deployment with these options and this digest of its inputs.
func newOffer(options bundle.Options, inputs string) Offer {
	o := Offer{Content: contentDigest(options, inputs), Paused: options.Paused}
	o.withoutRules, o.resources = o.Content, spellResources(options.DownstreamResources)
	if len(options.ComparePatches) > 0 {
		rules, _ := json.Marshal(options.ComparePatches) // It is plain data.
		options.ComparePatches = nil
		o.rules, o.withoutRules = string(rules), contentDigest(options, inputs)
	}
	return o
}

// HasRules reports whether the offer has any diff.comparePatches.
func (o Offer) HasRules() bool { return o.rules != "" }

// OnlyAddsRulesTo reports whether the offer differs from an earlier one only in its diff.comparePatches, and those
// still ignore all that the earlier ones did. An agent that goes from one to the other then has nothing to write.
func (o Offer) OnlyAddsRulesTo(earlier Offer) bool {
	if !o.HasRules() || o.withoutRules != earlier.withoutRules {
		return false
	}
	rules := o.specs()
	for _, old := range earlier.specs() { // Entries do not affect each other, so their order is of no account.
		if !slices.ContainsFunc(rules, func(r rule.Spec) bool { return covers(r, old) }) {
			return false
		}
	}
	return true
}

func (o Offer) specs() (rules []rule.Spec) {
	_ = json.Unmarshal([]byte(o.rules), &rules) // It is empty if there are none.
	return rules
}

// covers reports whether an entry surely ignores all that an old one does.
func covers(r, old rule.Spec) bool {
	selectors := [][2]string{{r.APIVersion, old.APIVersion}, {r.Kind, old.Kind}, {r.Namespace, old.Namespace}, {r.Name, old.Name}}
	narrower := func(pair [2]string) bool { return pair[0] != "" && pair[0] != pair[1] }
	dropped := func(manager string) bool { return !slices.Contains(r.Managers, manager) }
	if slices.ContainsFunc(selectors, narrower) || slices.ContainsFunc(old.Managers, dropped) {
		return false
	}
	// The operations of an entry run in order. The old ones must all be there, and no new one may get in their way.
	remaining := operationsOf(old)
	for _, op := range operationsOf(r) {
		switch {
		case len(remaining) > 0 && op.equal(remaining[0]):
			remaining = remaining[1:]
		case op.Op == string(rule.Test), slices.ContainsFunc(remaining, op.mayDisturb):
			return false
		}
	}
	return len(remaining) == 0
}

type operation rule.OperationSpec

func operationsOf(r rule.Spec) (operations []operation) {
	for _, pointer := range r.JSONPointers {
		operations = append(operations, operation{Op: string(rule.Remove), Path: pointer})
	}
	for _, op := range r.Operations {
		operations = append(operations, operation(op))
	}
	return operations
}

func (o operation) equal(other operation) bool {
	return o.Op == other.Op && o.Path == other.Path && o.From == other.From && slices.Equal(o.Value, other.Value)
}

// mayDisturb reports whether running o first could change what a later operation hides. Two removals are
// independent, unless the first may take an entry out of a list in which the second counts.
func (o operation) mayDisturb(later operation) bool {
	if o.Op != string(rule.Remove) || later.Op != string(rule.Remove) {
		return true
	}
	depth, segments := strings.Count(o.Path, "/"), strings.Split(later.Path, "/")
	if depth >= len(segments) {
		return false
	}
	_, err := strconv.Atoi(segments[depth])
	return err == nil
}
