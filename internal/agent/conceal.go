package agent

import (
	"slices"
)

// public returns the names that the bundle has from git, whatever a Secret holds.
func (u *unit) public() []string {
	return []string{u.Record.Options.Namespace, u.Record.Options.ReleaseName}
}

// conceal hides the sensitive values that a chart has built into the forecast's names and keys.
func (u *rehearsal) conceal() {
	if u.bundle == nil {
		return
	}
	all := slices.Concat(u.Record.Sensitive, u.bundle.Comparer.Sensitive)
	values := all.InNames(u.public()...)
	u.result.Err = values.Error(u.result.Err)
	for i := range u.result.Changes {
		c := &u.result.Changes[i]
		c.Ref.Namespace, c.Ref.Name, c.Reason = values.Text(c.Ref.Namespace), values.Text(c.Ref.Name), values.Text(c.Reason)
		for j := range c.Fields {
			c.Fields[j].Live, c.Fields[j].Desired = values.Text(c.Fields[j].Live), values.Text(c.Fields[j].Desired)
		}
		values.HideKeys(c.Object)
	}
}
