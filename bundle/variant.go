package bundle

import "bytes"

// Variant names all that For takes from a cluster. Clusters of one variant get the same options and
// the same inputs, unless the deployment is Personal. No match may be unknown.
func (b *Bundle) Variant(c Cluster) string {
	if b.Err != nil {
		return ""
	}
	mark := map[bool]byte{false: '0', true: '1'}
	variant := []byte{mark[MatchAny(b.OverrideTargets, c).Yes()]}
	for _, custom := range b.config.customizations() {
		variant = append(variant, mark[custom.Match(c).Yes()])
	}
	return string(variant)
}

// Personal reports whether the deployment's values may quote the cluster's description.
func (d *Deployment) Personal() bool {
	if !d.Helm() {
		return false
	}
	values, err := d.writtenValues(d.bundle.files, d.bundle.newBudget(), new([]error))
	var text []byte
	if err == nil {
		text, err = templateText(values)
	}
	return err != nil || bytes.Contains(text, []byte("${")) || bytes.Contains(text, []byte(labelPrefix)) ||
		d.anyLayer(func(s *settings) bool { return len(s.Helm.TemplateValues) > 0 })
}
