package core

import (
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// A chart's render also depends on the answers that it got through .Capabilities. Only the render can tell what
// it asks, so they cannot be part of the digest of its sources. When they change, that digest gets a suffix.

const suffixMark = "+"

func sourcesOf(inputs string) string {
	sources, _, _ := strings.Cut(inputs, suffixMark)
	return sources
}

// AskedAboutCluster reports whether Identify needs the cluster's capabilities.
func AskedAboutCluster(s *State) bool {
	r, unapplied := &s.Record, s.Facts.Render.Operation
	return !r.Answers.IsZero() || r.Operation != nil && !r.Operation.Answers.IsZero() ||
		r.Rejected != nil && !r.Rejected.Answers.IsZero() || unapplied != nil && !unapplied.Answers.IsZero()
}

// Identify answers ReadInputs, given the digest of the assignment's sources. The inputs are those of a
// recorded render of these sources whose answers hold. If there is none, they are new.
func Identify(s *State, sources string, cluster bundle.Capabilities) InputsRead {
	r := &s.Record
	sources = withPins(s, sources)
	type render struct {
		inputs string
		holds  bool
	}
	var renders []render
	if op := r.Operation; op != nil {
		renders = append(renders, render{op.Inputs, goesOn(op, cluster)})
	}
	if r.Rejected != nil {
		renders = append(renders, render{r.Rejected.Inputs, r.Rejected.Answers.Hold(cluster)})
	}
	renders = append(renders, render{r.Inputs, r.Answers.Hold(cluster)})

	read, outdated := InputsRead{Inputs: sources}, ""
	for _, known := range renders {
		if sourcesOf(known.inputs) != sources {
			continue
		}
		if known.holds {
			read.Inputs = known.inputs
			break
		}
		outdated += known.inputs
		read.Inputs = sources + suffixMark + object.Digest([]byte(outdated))
	}
	if op := s.Facts.Render.Operation; op != nil && !isUnderWay(s, op) {
		read.Outdated = !op.Answers.Hold(cluster)
	}
	return read
}

// goesOn reports whether an operation under way keeps its render. It may bring an API itself, so it does,
// unless it needs one that is gone, or a failed hook stands before its objects.
func goesOn(op *record.Operation, cluster bundle.Capabilities) bool {
	if !op.Applied.IsZero() {
		return true
	}
	for _, run := range op.Runs {
		if run.GivenUp {
			return op.Answers.Hold(cluster)
		}
	}
	return !op.Answers.LostAPI(cluster)
}

// OnlyAnswersChanged reports whether op is rendered from the same sources as what is applied, and differs only in what the cluster told it.
func OnlyAnswersChanged(r *record.Record, op *record.Operation) bool {
	return op.Inputs != r.Inputs && sourcesOf(op.Inputs) == sourcesOf(r.Inputs)
}

// undoesItsAnswer reports whether a chart drops a definition or an APIService only because it now finds that
// API, which it has brought itself. Applying that would take the API away, and so on for ever.
func undoesItsAnswer(s *State, op *record.Operation) bool {
	r := &s.Record
	if !OnlyAnswersChanged(r, op) || r.Operation != nil || r.Unfinished {
		return false
	}
	for id, entry := range r.Inventory {
		if entry.Retired || !entry.Is(object.CRD) && id.Kind != "APIService" {
			continue
		}
		_, group, _ := strings.Cut(id.Name, ".") // Both are named after their group.
		wanted := slices.ContainsFunc(op.Desired, func(d record.Desired) bool { return d.Ref.ID() == id })
		if !wanted && finds(op.Answers, group) {
			return true
		}
	}
	return false
}

func finds(answers bundle.Answers, group string) bool {
	for api, served := range answers.APIs {
		if served && strings.HasPrefix(api, group+"/") {
			return true
		}
	}
	return answers.AllAPIs != ""
}

// answersNoted keeps the applied render in the place of one that got other answers.
type answersNoted struct{ Operation *record.Operation }

func (e answersNoted) change(r *record.Record) {
	r.Inputs = e.Operation.Inputs
	r.Answers = e.Operation.Answers
	r.Rejected = nil
}

func (answersNoted) learn(f *Facts) {
	f.settle()
	f.Secrecy++
}
