package apply

import (
	"slices"

	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// stillSensitive returns op's sensitive values, and the earlier ones that an object which left git still holds.
func stillSensitive(r *record.Record, op *record.Operation) []string {
	values := slices.Clone(op.Sensitive)
	for _, old := range r.Sensitive {
		holds := func(m record.Manifest) bool { return redact.Values{old}.Text(string(m)) != string(m) }
		for _, entry := range r.Inventory {
			if entry.Retired && !slices.Contains(values, old) && (holds(entry.Applied) || slices.ContainsFunc(entry.Attempted, holds)) {
				values = append(values, old)
			}
		}
	}
	return values
}
