package status

import (
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// conceal hides the sensitive values that a chart has built into names and keys. The values of fields
// were hidden when they were compared.
func (b Bundle) conceal(s *api.BundleDeploymentStatus) {
	values := b.Sensitive.InNames(b.Public...)
	if len(values) == 0 {
		return
	}
	hide := func(ref *api.ObjectReference, fields []api.FieldStatus) {
		ref.Namespace, ref.Name = values.Text(ref.Namespace), values.Text(ref.Name)
		for i := range fields {
			f := &fields[i]
			f.Path, f.Live, f.Desired = values.Text(f.Path), values.Text(f.Live), values.Text(f.Desired)
		}
	}
	for _, list := range [][]api.ModifiedStatus{s.ModifiedStatus, s.AddedStatus} {
		for i := range list {
			hide(&list[i].ObjectReference, list[i].Fields)
			list[i].Patch = values.Text(list[i].Patch)
		}
	}
	for i := range s.IgnoredStatus {
		hide(&s.IgnoredStatus[i].ObjectReference, s.IgnoredStatus[i].Fields)
	}
	for i := range s.Resources {
		hide(&s.Resources[i].ObjectReference, nil)
	}
	for i := range s.NonReadyStatus {
		hide(&s.NonReadyStatus[i].ObjectReference, nil)
	}
	for i := range s.RetainedStatus {
		hide(&s.RetainedStatus[i].ObjectReference, nil)
		s.RetainedStatus[i].Reason = values.Text(s.RetainedStatus[i].Reason)
	}
}
