package core

import (
	"slices"

	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// KnownSecrets returns what must be hidden in all output about the bundle. It changes only with Facts.Secrecy.
func KnownSecrets(s *State) redact.Known {
	known := s.Record.Known()
	if raw := s.Facts.Render.Known; raw != nil {
		known.Given = append(known.Given, raw.Given...)
		known.Found = append(known.Found, raw.Found...)
		known.Names = append(known.Names, raw.Names...)
	}
	if op := s.Facts.Render.Operation; op != nil {
		op.AddTo(&known)
	}
	return known
}

// Suspects returns every text of a record that does not know which came from Secrets, if the output would quote any.
func Suspects(s *State) redact.Values {
	if s.Record.Traced() || !quotesObjects(&s.Facts) {
		return nil
	}
	return s.Record.Texts()
}

func quotesObjects(f *Facts) bool {
	for _, finding := range f.Findings {
		if finding.Err != nil || finding.Missing || finding.Differs() || !finding.Health.Ready() {
			return true
		}
	}
	return f.Policy.ShowsObjects || f.Plan != nil || slices.ContainsFunc(f.Reasons[:], func(reason error) bool { return reason != nil })
}

// trace has the chart of an untraced record rendered, to find out which of its values came from Secrets.
func trace(s *State) (Step, error) {
	f := &s.Facts
	ownRender := f.Reasons[StageRender] != nil // That traces the record when it succeeds.
	if s.Record.Traced() || !f.InputsRead || ownRender || !quotesObjects(f) {
		return nil, nil
	}
	if f.Tracing || Backoff(s) != nil {
		return nil, f.Retries[StageTrace].Err
	}
	return Trace{}, nil
}

// Learned brings the values that a render read from Secrets or put into them.
type Learned struct {
	Serial  int
	Secrets *record.Secrets
	// Known is nil for a trace.
	Known *redact.Known
}

func (e Learned) change(r *record.Record) { r.Secrets = e.Secrets }

func (e Learned) learn(f *Facts) {
	if e.Known != nil && e.Serial == f.Render.Serial {
		f.Render.Known = e.Known
	}
	f.Secrecy++
}

// TraceStarted answers Trace.
type TraceStarted struct{}

func (TraceStarted) learn(f *Facts) { f.Tracing = true }

// Traced ends a trace.
type Traced struct{ Err error }

func (e Traced) learn(f *Facts) {
	f.Tracing = false
	if e.Err != nil {
		f.Retries[StageTrace] = f.Retries[StageTrace].after(e.Err, f.Now, 0)
	}
}

// stillSensitive returns op's sensitive values, and the earlier ones that an object which left git still holds.
func stillSensitive(r *record.Record, op *record.Operation) []string {
	values := slices.Clone(op.Sensitive)
	for _, old := range r.Sensitive {
		holds := func(m record.Manifest) bool { return redact.Values{old}.Text(string(m)) != string(m) }
		for _, entry := range r.Inventory {
			if entry.Retired && !slices.Contains(values, old) && slices.ContainsFunc(entry.Versions(), holds) {
				values = append(values, old)
			}
		}
	}
	return values
}
