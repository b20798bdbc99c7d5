package core

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

func TestJoinsRelease(t *testing.T) {
	before, after := release.Name{Namespace: "shop", Name: "one"}, release.Name{Namespace: "shop", Name: "two"}
	upgrade := &record.Operation{Release: &after}
	for name, c := range map[string]struct {
		record   record.Record
		op       *record.Operation
		marked   string
		chartCRD bool
		want     bool
	}{
		"marked already":            {record: record.Record{Release: &after}, op: upgrade, marked: "two"},
		"renamed":                   {record: record.Record{Release: &before}, op: upgrade, marked: "one", want: true},
		"renamed, and interrupted":  {record: record.Record{Release: &after, FormerReleases: []release.Name{before}}, op: upgrade, marked: "one", want: true},
		"in no release so far":      {op: upgrade, want: true},
		"given to another release":  {record: record.Record{Release: &after}, op: upgrade, marked: "theirs"},
		"a definition from crds/":   {op: upgrade, chartCRD: true},
		"a bundle without a chart":  {op: &record.Operation{}},
		"a correction is no change": {record: record.Record{Release: &after}},
	} {
		live := object.SecretRef("shop", "login").Empty()
		live.SetAnnotations(map[string]string{"meta.helm.sh/release-name": c.marked, "meta.helm.sh/release-namespace": "shop"})
		if got := JoinsRelease(&c.record, c.op, record.Desired{ChartCRD: c.chartCRD}, live); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
