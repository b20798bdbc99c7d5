package cli

import "slices"

// addSum adds the hub's sum of a bundle where its deployments do not tell all. cluster may be empty.
func (e *bundleExplanation) addSum(r report, bundle, cluster string) {
	if e.Bundles == nil {
		e.Bundles = []explainedBundle{}
	}
	elsewhere := func(name string) bool { return cluster != "" && name != cluster }
	unreadable := slices.DeleteFunc(slices.Clone(r.UnreadableClusters), elsewhere)
	for _, s := range r.Sums {
		if cluster != "" {
			s.Undeployed = undeployedOn(s.Undeployed, func(name string) bool { return name == cluster })
		}
		if s.Name == bundle && s.Summary.DesiredReady > 0 && len(unreadable)+len(s.Undeployed) > 0 {
			e.Sums, e.UnreadableClusters = []sumReport{s}, unreadable
		}
	}
}

func (e bundleExplanation) describeSums(p *page) {
	for _, s := range e.Sums {
		if len(e.Bundles) > 0 {
			p.line("")
		}
		p.line(p.tint(bold, "Bundle %s")+" on all its clusters: %s", s.Name, s.countsText())
		s.describeAge(p)
	}
	p.undeployed(e.Sums)
	p.unreadable(e.UnreadableClusters)
}
