//go:build bench

// Package cluster measures one agent on one cluster, beside kubectl and Flux's apply library.
// Every run of every tool gets a new control plane, and the tools take turns.
package cluster

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bench/figures"
)

var (
	runs      = flag.Int("runs", 3, "runs of each tool on 100 bundles")
	otherRuns = flag.Int("other-runs", 3, "how many of those runs include the other workloads")
	only      = flag.String("only", "", "comma-separated parts to run beside the agent's base workload: baselines, large, unrelated, helm, history (default: all)")
	folder    = flag.String("folder", "", "a folder of manifests to measure too")
	verbose   = flag.Bool("requests", false, "print each step's requests")
)

func wanted(part string) bool { return *only == "" || slices.Contains(strings.Split(*only, ","), part) }

type variant struct {
	part, title string
	workload
	result
}

func BenchmarkCluster(b *testing.B) {
	base := workload{bundles: 100}
	variants := slices.DeleteFunc([]*variant{
		{part: "large", title: "1,000 bundles", workload: workload{bundles: 1000}},
		{part: "unrelated", title: "20,000 unrelated objects", workload: workload{bundles: 100, unrelated: 20_000}},
		{part: "helm", title: "100 Helm bundles", workload: workload{bundles: 100, helm: true}},
		{part: "history", title: "10,000 commits", workload: workload{bundles: 100, history: 10_000}},
	}, func(v *variant) bool { return !wanted(v.part) })
	var agent, byKubectl, byFlux, ofFolder result
	var flux baseline
	if wanted("baselines") {
		flux = buildFlux(b)
	}
	for run := range *runs {
		fmt.Fprintf(os.Stderr, "run %d of %d\n", run+1, *runs)
		if runAgent(b, base, &agent); flux != nil {
			baseline(kubectl).run(b, base, &byKubectl)
			flux.run(b, base, &byFlux)
		}
		if run >= *otherRuns {
			continue
		}
		for _, v := range variants {
			runAgent(b, v.workload, &v.result)
		}
		if *folder != "" {
			runAgentOnFolder(b, *folder, &ofFolder)
		}
	}
	if flux != nil {
		must(b, compareTools(agent, byFlux, byKubectl))
	}
	if *folder != "" {
		must(b, figures.Table(os.Stdout, "The folder", table([]string{"Plumbline"}, nil, ofFolder)...))
	}
	titles, results := []string{"100 bundles"}, []result{agent}
	for _, v := range variants {
		titles, results = append(titles, v.title), append(results, v.result)
	}
	must(b, figures.Table(os.Stdout, "Other workloads, with ratios to 100 bundles", table(titles, &agent, results...)...))
}

func compareTools(agent, flux, kubectl result) error {
	// kubectl has no restart and sees no edit. It finds one with a whole pass, so that is the yardstick.
	yardstick := kubectl
	yardstick.handEdit = kubectl.recheck
	return figures.Table(os.Stdout, "100 bundles of 10 objects, with ratios to kubectl",
		table([]string{"Plumbline", "Flux's library", "kubectl"}, &yardstick, agent, flux, kubectl)...)
}
