package helm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

// failure is how a step is meant to fail.
type failure string

const (
	inTemplate failure = "a template fails"
	inObject   failure = "an object is invalid"
	inPreHook  failure = "a pre hook fails"
	inPostHook failure = "a post hook fails"
)

// step is an install, an upgrade, or without a chart a removal.
type step struct {
	name string
	// chart has the chart's files. $NS stands for the namespace.
	chart files
	// values is a values file that overrides the chart's.
	values string
	fails  failure
	// says is what the message of a failure contains.
	says string
	// crds has the definitions in crds/, which an upgrade must apply.
	crds string
	// clientSide makes Helm apply as Helm 3 does. Otherwise it applies server-side.
	clientSide bool
	// random has the paths of the random fields of each object.
	random map[string][]string
	// person is the arguments of a kubectl command that comes before the step.
	person string
}

// comparison plays the same steps through the helm program and through the agent. Where it
// treats them differently, "Differences from Helm" in docs/helm.md gives the reason.
type comparison struct {
	helm, agent *site
	// home keeps Helm's cache of the cluster's kinds from one command to the next.
	home      string
	installed bool
	random    map[string][]string
}

func compare(byHelm, byAgent *site, steps []step) {
	c := &comparison{helm: byHelm, agent: byAgent, home: byHelm.TempDir(), random: map[string][]string{}}
	for i, step := range steps {
		byAgent.Logf("step %d: %s", i+1, step.name)
		for key, paths := range step.random {
			c.random[key] = append(c.random[key], paths...)
		}
		if step.person != "" {
			byHelm.kubectl(step.person)
			byAgent.kubectl(step.person)
		}
		awaitHelm := c.startHelm(step)
		c.playAgent(step)
		awaitHelm()
		c.check(step)
	}
}

// write replaces the folder app in the site's work tree.
func (s *site) write(step step) {
	dir := filepath.Join(s.agent.Repo.Dir, "app")
	s.must(os.RemoveAll(dir))
	if step.chart == nil {
		return
	}
	all := files{
		"fleet.yaml": "defaultNamespace: $NS\ndeleteCRDResources: true\n" +
			"helm: {releaseName: web, chart: chart, maxHistory: 50, valuesFiles: [overrides.yaml], disableDependencyUpdate: true}",
		"overrides.yaml": step.values,
	}
	for name, content := range step.chart {
		all["chart/"+name] = content
	}
	for name, content := range all {
		file := filepath.Join(dir, name)
		s.must(os.MkdirAll(filepath.Dir(file), 0o755))
		s.must(os.WriteFile(file, []byte(s.expand(content)), 0o644))
	}
}

// tryHelm runs the helm program in the site's work tree.
func (s *site) tryHelm(home, args string) (string, error) {
	program, err := programs.Helm(s.Context())
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(s.Context(), program.Path, strings.Fields(args+" -n "+s.name)...)
	cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + s.cluster.Kubeconfig(controlplane.Person)}
	cmd.Dir, cmd.Stderr = s.agent.Repo.Dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w: %s", args, err, stderr.String())
	}
	return string(out), nil
}

// define applies crds/ for Helm, which leaves it out of an upgrade, and on an install may render
// before the new kinds are served.
func (s *site) define(crds string) {
	out, err := s.cluster.KubectlWithInput(s.Context(), s.expand(crds), "apply", "--filename=-", "--server-side", "--force-conflicts", "--field-manager=helm", "--output=name")
	s.must(err)
	harness.Eventually(s, func() error {
		served := map[string]bool{}
		for resource := range s.served() {
			served[resource.GroupResource().String()] = true
		}
		for line := range strings.FieldsSeq(out) {
			if name := path.Base(line); !served[name] {
				return fmt.Errorf("%s is not served", name)
			}
		}
		return nil
	})
}

// startHelm plays a step in the background, because both programs mostly wait.
func (c *comparison) startHelm(step step) (await func()) {
	if step.fails == inObject && c.installed { // Helm would apply the other objects. The agent must change nothing.
		return func() {}
	}
	s := c.helm
	s.write(step)
	if step.crds != "" && step.fails != inTemplate {
		s.define(step.crds)
	}
	release := fmt.Sprint(" web app/chart --values app/overrides.yaml --server-side=", !step.clientSide)
	command := "install --replace --create-namespace" + release
	switch {
	case step.chart == nil:
		command = "uninstall web"
	case c.installed:
		command = "upgrade --history-max 50" + release
	}
	ended := make(chan error, 1)
	go func() {
		_, err := s.tryHelm(c.home, command+" --timeout 1m")
		ended <- err
	}()
	return func() {
		err := <-ended
		if step.fails != "" {
			s.contains(fmt.Sprint(err), step.says)
			return
		}
		s.must(err)
		c.installed = step.chart != nil
	}
}

func (c *comparison) playAgent(step step) {
	s := c.agent
	s.write(step)
	s.commit()
	if step.fails != "" {
		s.once(step.says)
		return
	}
	s.once()
	if status := s.agent.Status(s).Bundle(s.name + "-app"); step.chart != nil && !status.InSync() {
		s.Fatalf("the bundle is not in sync: %+v", status)
	}
}

// check fails the test unless both sites come to hold the same. Controllers may still be at
// work, and the agent prunes only once workloads have rolled out, so it looks several times.
func (c *comparison) check(step step) {
	deadline := time.Now().Add(15 * time.Second)
	for {
		helmNow, agentNow := c.helm.objects(), c.agent.objects()
		c.dropDeliberate(step, helmNow, agentNow)
		byHelm, byAgent := c.helm.withoutChance(helmNow, c.random), c.agent.withoutChance(agentNow, c.random)
		byHelm["release"], byAgent["release"] = c.release(c.helm), c.release(c.agent)
		lines := differences(byHelm, byAgent)
		if len(lines) == 0 {
			c.agent.Logf("%d objects agree, as do %v", len(byHelm)-1, byHelm["release"])
			c.helm.last, c.agent.last = helmNow, agentNow
			return
		}
		if time.Now().After(deadline) {
			c.agent.Fatalf("after %q:\n%s\nretained: %+v", step.name, strings.Join(lines, "\n"), c.retained())
		}
		time.Sleep(500 * time.Millisecond)
		c.agent.agent.Once(c.agent)
	}
}

// dropDeliberate removes the objects that only one of the two is meant to have.
func (c *comparison) dropDeliberate(step step, byHelm, byAgent snapshot) {
	for key := range byHelm {
		// Helm installs crds/ before it renders.
		if byAgent[key] == nil && step.fails == inTemplate && c.helm.last[key] == nil && strings.HasPrefix(key, "CustomResourceDefinition ") {
			delete(byHelm, key)
		}
	}
	for key := range byAgent {
		if byHelm[key] != nil {
			continue
		}
		unpruned := step.fails == inPostHook && c.agent.last[key] != nil && !strings.HasPrefix(key, "Job ")
		if unpruned || c.holdsData(key) {
			c.agent.Logf("the agent keeps %s", key)
			delete(byAgent, key)
		}
	}
}

// retained returns what the agent says it has not deleted, of a bundle in git or of a removed one.
func (c *comparison) retained() (all []api.RetainedStatus) {
	for _, object := range []string{"bundledeployment/$NS-app", "gitrepo/$NS"} {
		var some []api.RetainedStatus
		text := c.agent.get("-n plumbline-system "+object, "{.status.retainedStatus}")
		c.agent.must(json.Unmarshal([]byte(cmp.Or(text, "[]")), &some))
		all = append(all, some...)
	}
	return all
}

// holdsData reports whether an object is a claim or a Secret that the agent says it keeps.
func (c *comparison) holdsData(key string) bool {
	if !strings.HasPrefix(key, "PersistentVolumeClaim ") && !strings.HasPrefix(key, "Secret ") {
		return false
	}
	return slices.ContainsFunc(c.retained(), func(r api.RetainedStatus) bool {
		return !r.Waiting && keyOf(r.Kind, r.Name) == c.agent.expand(key)
	})
}

// release returns the hooks that have run, and the successful revisions as the helm program lists them.
func (c *comparison) release(s *site) fields {
	result := fields{"hooks": s.hooksRun()}
	out, err := s.tryHelm(c.home, "history web -o json")
	if err != nil && strings.Contains(err.Error(), "release: not found") { // Its exit status does not tell.
		return result
	}
	s.must(err)
	var revisions []struct {
		Revision                   int
		Status, Chart, Description string
	}
	s.must(json.Unmarshal([]byte(out), &revisions))
	for _, r := range revisions {
		if event, _, succeeded := strings.Cut(r.Description, " complete"); succeeded {
			result[fmt.Sprint("revision ", r.Revision)] = event + " " + r.Chart + " " + r.Status
		}
	}
	return result
}
