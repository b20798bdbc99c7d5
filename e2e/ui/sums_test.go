package ui_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// commandsOf returns the binary, signed in to the hub with a token.
func commandsOf(t *testing.T, s *site, token string) harness.Plumbline {
	t.Helper()
	p := s.hub.Cluster.Plumbline(t)
	config, err := clientcmd.LoadFromFile(p.Kubeconfig)
	must(t, err)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: token}
	}
	p.Kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(*config, p.Kubeconfig))
	return p
}

// prints waits until the command succeeds, and prints each of the texts.
func prints(t *testing.T, p harness.Plumbline, command string, texts ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		result := p.Run(t, strings.Fields(command)...)
		for _, text := range texts {
			if result.ExitCode != 0 || !strings.Contains(result.Stdout, text) {
				return fmt.Errorf("%s exits with %d, and should print %q:\n%s%s", command, result.ExitCode, text, result.Stdout, result.Stderr)
			}
		}
		return nil
	})
}

func readersCommands(t *testing.T, s *site, token string) {
	p := commandsOf(t, s, token)
	prints(t, p, "status", "in touch", "2 Ready", "1 Modified, 1 Ready", "Bundle settings on prod", "You may not list the bundledeployments of canary, prod")
	prints(t, p, "explain settings", "Bundle settings on prod is Modified", "1 Modified, 1 Ready")
	prints(t, p, "explain web --cluster prod", "2 Ready")
	prints(t, p, "rollout status bundle/web", "Complete")
}

// neverJoined adds more clusters than a sum has examples. prod is silent by now.
func neverJoined(t *testing.T, s *site, b tab) {
	var clusters []string
	for i := range 12 {
		clusters = append(clusters, fmt.Sprintf("{apiVersion: plumbline.dev/v1alpha1, kind: Cluster, metadata: {name: edge-%02d, namespace: %s, labels: {env: prod, site: edge}}}", i, workspace))
	}
	s.hub.Cluster.Apply(t, strings.Join(clusters, "\n---\n"))
	defer s.hub.Cluster.MustKubectl(t, "-n", workspace, "delete", "clusters", "--selector=site=edge", "--wait=false")
	b.open(t, s.overview+"?state=Offline")
	b.sees(t, `[id="total:Offline"]`, "26")
	b.sees(t, "#attention", "12 clusters", "never joined", "silent")
	b.await(t, `document.querySelectorAll("#attention li").length == 2 && document.querySelectorAll("#grid td a.badge").length == 26`)
	b.look(t, "overview-never-joined")
	b.open(t, s.overview+"?labels=site%3Dedge")
	b.await(t, `document.querySelectorAll("#attention li").length == 1`)
	b.open(t, s.overview+"?labels=env%3Dcanary")
	b.sees(t, "#attention", "but something else does")
	b.look(t, "overview-filtered")
	b.open(t, s.overview+"/clusters/edge-11")
	b.sees(t, "#bundles", "web", "settings", "Offline")
	b.look(t, "cluster-never-joined")
	b.open(t, s.overview+"/bundles/web/drift")
	b.sees(t, "#drift", "It last reported")

	p := commandsOf(t, s, s.operator)
	prints(t, p, "status --state Offline", "13 Offline, 1 Ready", "24 Offline: settings, web not yet deployed", "edge-11")
	prints(t, p, "explain web --cluster edge-11", "web not yet deployed on edge-11")
}
