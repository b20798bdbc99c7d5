// Package helm tests charts, hooks, accounts and takeovers on a real control plane with a simulated node.
package helm

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

// badImage never runs: its Jobs fail, and its Deployments do not get ready.
const badImage = "example.test/bad:1"

func TestHelm(t *testing.T) {
	cluster, node := harness.StartClusterWithNode(t)
	node.FailImage(badImage)
	tell := func(t *testing.T, name string, steps func(*story)) { steps(newStory(t, cluster, name)) }
	// These two run alone: one counts every request, and the other's Fleet agent stops every takeover.
	t.Run("idle", func(t *testing.T) { tell(t, "idle", idle) })
	t.Run("fleet-without-release", func(t *testing.T) { tell(t, "fleet-without-release", fleetWithoutRelease) })
	stories := map[string]func(*story){
		"sources-by-flags":     sourcesByFlags,
		"sources-by-secret":    sourcesBySecret,
		"pinned-range":         pinnedRange,
		"release-values":       releaseValues,
		"values-from":          valuesFrom,
		"account":              account,
		"namespaces":           namespaces,
		"shared-definitions":   sharedDefinitions,
		"kept-definitions":     keptDefinitions,
		"forced-namespace":     forcedNamespace,
		"hook-still-ending":    hookStillEnding,
		"failed-rollback":      takeoverAfterFailedRollback,
		"hook-order":           hookOrder,
		"hook-failure":         hookFailure,
		"hook-timeout":         hookTimeout,
		"hook-restart":         hookRestart,
		"hook-rename":          hookRename,
		"hook-outlives":        hookOutlivesBundle,
		"hook-makes-room":      hookMakesRoom,
		"removal-reverted":     removalReverted,
		"rename-reverted":      renameReverted,
		"leaving":              leavingForHelm,
		"leaving-a-takeover":   leavingAfterTakeover,
		"hook-generate-name":   hookWithGeneratedName,
		"hook-never-starts":    hookNeverStarts,
		"atomic":               atomic,
		"same-render":          sameRender,
		"same-render-unknown":  sameRenderAfterTakeover,
		"draw-under-rule":      drawUnderRule,
		"claim-keeps-password": claimKeepsPassword,
		"drawn-name":           sameRenderWithDrawnName,
		"chart-returns":        chartReturns,
		"moved-chart":          movedChart,
		"takeover":             takeover,
		"takeover-new-values":  takeoverWithNewValues,
		"takeover-after-pause": takeoverAfterPause,
		"takeover-abandoned":   takeoverAbandoned,
		"takeover-of-namesake": takeoverOfNamesake,
		"takeover-kustomized":  takeoverKustomized,
		"takeover-of-kept":     takeoverOfKept,
		"fleet-chart":          fleetChart,
		"fleet-raw":            fleetRaw,
	}
	harness.Together(t, 4, stories, tell)
	t.Run("like-helm", func(t *testing.T) { likeHelm(t, cluster) })
}

// story is one repository and one agent. name names both, and the namespace that they deploy to.
// The bundle under test is the folder app, and its release is web.
type story struct {
	*testing.T
	cluster *harness.Cluster
	agent   *harness.Agent
	name    string
}

type files = map[string]string

func newStory(t *testing.T, cluster *harness.Cluster, name string) *story {
	s := &story{T: t, cluster: cluster, name: name, agent: cluster.Agent(t, name, harness.NewRepo(t))}
	// A second bundle, so that removing the first does not empty the repository.
	s.commit(files{"other/fleet.yaml": "defaultNamespace: default", "other/map.yaml": configMap("$NS", "a: b")})
	return s
}

func (s *story) expand(text string) string { return strings.ReplaceAll(text, "$NS", s.name) }

func (s *story) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *story) commit(sets ...files) {
	s.Helper()
	all := files{}
	for _, set := range sets {
		for name, content := range set {
			all[name] = s.expand(content)
		}
	}
	s.agent.Repo.Commit(s, all)
}

func (s *story) remove(paths ...string) {
	s.Helper()
	s.agent.Repo.Remove(s, paths...)
	s.commit()
}

// once makes one pass. It must succeed, or fail and say all of says.
func (s *story) once(says ...string) {
	s.Helper()
	result := s.agent.Once(s)
	if result.ExitCode != min(len(says), 1) {
		s.Fatalf("exit %d: %s", result.ExitCode, result.Stderr)
	}
	s.contains(result.Stderr, says...)
}

// await waits for the state of the bundle app, and for a message that says all of says.
func (s *story) await(state string, says ...string) {
	s.Helper()
	s.agent.Await(s, func(status drive.Status) bool {
		bundle := status.Bundle(s.name + "-app")
		for _, text := range says {
			if !strings.Contains(bundle.Message, text) {
				return false
			}
		}
		return bundle.State == state
	})
}

func (s *story) contains(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, s.expand(part)) {
			s.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

func (s *story) equal(what, got, want string) {
	s.Helper()
	if got != s.expand(want) {
		s.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (s *story) kubectl(args string) string {
	s.Helper()
	return s.cluster.MustKubectl(s, strings.Fields(s.expand("-n $NS "+args))...)
}

func (s *story) apply(manifests string, args ...string) {
	s.Helper()
	s.cluster.Apply(s, s.expand(manifests), args...)
}

// get returns a JSONPath of an object, or "" if there is no such object.
func (s *story) get(object, path string) string {
	s.Helper()
	return s.kubectl("get --ignore-not-found " + object + " -o jsonpath=" + path)
}

func (s *story) uid(object string) string { s.Helper(); return s.get(object, "{.metadata.uid}") }

func (s *story) password() string { s.Helper(); return s.get("secret/web", "{.data.password}") }

func (s *story) has(object, path, want string) {
	s.Helper()
	s.equal(object+" "+path, s.get(object, path), want)
}

func (s *story) gets(object, path, want string) {
	s.Helper()
	harness.Eventually(s, func() error {
		if got := s.get(object, path); got != s.expand(want) {
			return fmt.Errorf("%s %s is still %q, want %q", object, path, got, want)
		}
		return nil
	})
}

func (s *story) exists(object string, want bool) {
	s.Helper()
	s.equal(object+" exists", fmt.Sprint(s.uid(object) != ""), fmt.Sprint(want))
}

// writes returns the names of the objects of one resource that the agent has written in the namespace, in order.
func (s *story) writes(resource string) (names []string) {
	s.Helper()
	requests, err := s.cluster.Requests()
	s.must(err)
	for _, r := range requests {
		expiry := r.Resource == "jobs" && r.Verb == "update" // A hook gets its ttlSecondsAfterFinished once it has finished.
		if r.Namespace == s.name && r.Resource == resource && r.Mutating() && !r.DryRun && r.Verb != "delete" && !expiry {
			names = append(names, r.Name)
		}
	}
	return names
}

// ran checks which Jobs the agent has started so far, in order.
func (s *story) ran(want string) {
	s.Helper()
	s.equal("Jobs started", strings.Join(s.writes("jobs"), " "), want)
}

// helm runs the real program as a person.
func (s *story) helm(args string) string {
	s.Helper()
	program, err := programs.Helm(s.Context())
	s.must(err)
	var stderr strings.Builder
	cmd := exec.CommandContext(s.Context(), program.Path, strings.Fields(s.expand(args+" -n $NS"))...)
	cmd.Env = []string{"HOME=" + s.TempDir(), "KUBECONFIG=" + s.cluster.Kubeconfig(controlplane.Person)}
	cmd.Dir, cmd.Stderr = s.agent.Repo.Dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("helm %s: %v: %s", args, err, stderr.String())
	}
	return strings.TrimSpace(string(out))
}

// history checks the revisions that the helm program sees.
func (s *story) history(want string) {
	s.Helper()
	var revisions []struct {
		Revision int
		Status   string
	}
	s.must(json.Unmarshal([]byte(s.helm("history web -o json")), &revisions))
	s.equal("history", fmt.Sprint(revisions), want)
}

func options(helm string, lines ...string) files {
	return files{"app/fleet.yaml": "defaultNamespace: $NS\nhelm: {releaseName: web, " + helm + "}\n" + strings.Join(lines, "\n")}
}

func template(name, content string) files { return files{"app/templates/" + name + ".yaml": content} }

func configMap(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  " + data + "\n"
}

func deployment(image string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "` + image + `"}]}
`
}

// chart has a Deployment, a ConfigMap, and a password that is new in every upgrade.
func chart() files {
	return files{
		"app/Chart.yaml":            "{apiVersion: v2, name: web, version: 1.0.0}",
		"app/values.yaml":           "{color: red, image: 'example.test/web:1', hookImage: 'example.test/hook:1', hold: false}",
		"app/templates/web.yaml":    deployment("{{ .Values.image }}"),
		"app/templates/map.yaml":    configMap("web", "color: {{ .Values.color }}\n  old: field"),
		"app/templates/secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: web}\ndata:\n  password: {{ randAlphaNum 16 | b64enc }}\n",
	}
}

func hookMetadata(name, events string, weight int, policy string) string {
	return fmt.Sprintf("metadata:\n  name: %s\n  annotations: {helm.sh/hook: %q, helm.sh/hook-weight: '%d', helm.sh/hook-delete-policy: %q}\n", name, events, weight, policy)
}

// hook is a Job that does not start while the value hold is true. spec adds to its spec.
func hook(name, events string, weight int, policy string, spec ...string) files {
	return template(name, "apiVersion: batch/v1\nkind: Job\n"+hookMetadata(name, events, weight, policy)+`spec:
  backoffLimit: 0
  suspend: {{ .Values.hold }}
  template:
    spec: {restartPolicy: Never, containers: [{name: hook, image: "{{ .Values.hookImage }}"}]}
  `+strings.Join(spec, "\n  "))
}

func (s *story) resume(job string) {
	s.Helper()
	s.kubectl(`patch job/` + job + ` -p {"spec":{"suspend":false}}`)
}

func idle(s *story) {
	s.kubectl("create namespace $NS")
	s.kubectl("create secret generic values --from-literal=values.yaml={}")
	s.commit(chart(), hook("migrate", "pre-install,post-install", 0, ""),
		options("atomic: true, timeoutSeconds: 60, valuesFrom: [{secretKeyRef: {name: values}}]", "namespaceLabels: {team: a}"),
		files{
			"failed/fleet.yaml": "defaultNamespace: $NS", "failed/Chart.yaml": chart()["app/Chart.yaml"],
			"failed/values.yaml":         "{hold: false, hookImage: '" + badImage + "'}",
			"failed/templates/hook.yaml": hook("fails", "pre-install", 0, "")["app/templates/fails.yaml"],
		})
	daemon := s.agent.Start(s)
	s.await("Ready")
	s.agent.Await(s, func(status drive.Status) bool { return status.Bundle("idle-failed").State == "ErrApplied" })
	harness.Within(s, 20*time.Second, func() error {
		if daemon.AwaitIdle(s, s.name, 1).Retrying > 0 {
			return errors.New("a retry is scheduled, though only a change in the cluster can help")
		}
		requests := s.cluster.RequestsDuring(s, func() { daemon.AwaitIdle(s, s.name, 12) })
		if requests = slices.DeleteFunc(requests, controlplane.Request.Heartbeat); len(requests) > 0 {
			return fmt.Errorf("an idle agent sent %v", requests)
		}
		return nil
	})
}
