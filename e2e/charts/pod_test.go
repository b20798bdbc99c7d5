package charts

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// pod is a Pod's command, run as a local process in place of a container. It has the Pod's arguments,
// variables, files and account. Its mounts are below a temporary folder, its ports are free ones on
// loopback, and its token comes in a kubeconfig.
type pod struct {
	*harness.Daemon
	name string
}

func get[T any](t testing.TB, r *release, what ...string) (object T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(r.kubectl(t, slices.Concat([]string{"get", "-o", "json"}, what)...)), &object))
	return object
}

// runPods waits for the release's rollout, stops the processes of Pods that went, and starts those of new ones.
func (r *release) runPods(t testing.TB) {
	t.Helper()
	selector := "--selector=app.kubernetes.io/instance=" + r.name
	var live []corev1.Pod
	harness.Eventually(t, func() error {
		d := get[appsv1.DeploymentList](t, r, "deployments", selector).Items[0]
		if s, n := d.Status, *d.Spec.Replicas; s.ObservedGeneration != d.Generation || s.UpdatedReplicas != n || s.Replicas != n {
			return fmt.Errorf("the rollout is not over: %+v", s)
		}
		if live = get[corev1.PodList](t, r, "pods", selector).Items; len(live) != int(*d.Spec.Replicas) {
			return fmt.Errorf("there are %d pods", len(live))
		}
		return nil
	})
	r.pods = slices.DeleteFunc(r.pods, func(p *pod) bool {
		gone := !slices.ContainsFunc(live, func(l corev1.Pod) bool { return l.Name == p.name })
		if gone {
			p.Stop(t)
		}
		return gone
	})
	for _, l := range live {
		if !slices.ContainsFunc(r.pods, func(p *pod) bool { return p.name == l.Name }) {
			r.pods = append(r.pods, r.start(t, l))
		}
	}
}

var portOnly = regexp.MustCompile(`=:\d+$`)

func (r *release) start(t testing.TB, object corev1.Pod) *pod {
	t.Helper()
	root, container := t.TempDir(), object.Spec.Containers[0]
	rewrites := []string{"$$", "$"}
	for _, mount := range container.VolumeMounts {
		dir := filepath.Join(root, mount.MountPath)
		must(t, os.MkdirAll(dir, 0o700))
		i := slices.IndexFunc(object.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		for name, content := range r.files(t, object.Spec.Volumes[i]) {
			write(t, filepath.Join(dir, name), content)
		}
		rewrites = append(rewrites, mount.MountPath, dir)
	}
	local := strings.NewReplacer(rewrites...).Replace

	cli := drive.CLI{Binary: harness.Binary(t), Kubeconfig: filepath.Join(root, "kubeconfig")}
	must(t, r.cluster.WriteKubeconfig(cli.Kubeconfig, r.kubectl(t, "create", "token", object.Spec.ServiceAccountName)))
	for _, variable := range container.Env {
		value := local(variable.Value)
		if from := variable.ValueFrom; from != nil {
			value = string(get[corev1.Secret](t, r, "secret", from.SecretKeyRef.Name).Data[from.SecretKeyRef.Key])
		}
		cli.Env = append(cli.Env, variable.Name+"="+value)
	}
	var args []string
	for _, arg := range container.Args {
		args = append(args, portOnly.ReplaceAllString(local(arg), "=127.0.0.1:0"))
	}
	p := &pod{Daemon: harness.Plumbline{CLI: cli}.StartDaemon(t, args...), name: object.Name}
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		harness.Eventually(t, func() error {
			_, err := p.fetch(t, probe.HTTPGet.Port.String(), probe.HTTPGet.Path)
			return err
		})
	}
	return p
}

func (r *release) files(t testing.TB, volume corev1.Volume) map[string]string {
	t.Helper()
	files, configMaps := map[string]string{}, []string{}
	switch {
	case volume.Secret != nil:
		for name, content := range get[corev1.Secret](t, r, "secret", volume.Secret.SecretName).Data {
			files[name] = string(content)
		}
	case volume.ConfigMap != nil:
		configMaps = append(configMaps, volume.ConfigMap.Name)
	case volume.Projected != nil && !strings.HasPrefix(volume.Name, "kube-api-access-"):
		for _, source := range volume.Projected.Sources {
			configMaps = append(configMaps, source.ConfigMap.Name)
		}
	}
	for _, name := range configMaps {
		for name, content := range get[corev1.ConfigMap](t, r, "configmap", name).Data {
			files[name] = content
		}
	}
	return files
}

// fetch gets a path from the port of that name, whose address the process logs.
func (p *pod) fetch(t testing.TB, port, path string) (string, error) {
	message := map[string]string{"http": "listening", "metrics": "serving metrics"}[port]
	address := regexp.MustCompile(`"msg":"` + message + `".*"address":"([^"]+)"`).FindStringSubmatch(p.Log())
	if address == nil {
		return "", errors.New("the pod does not listen on " + port)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address[1]+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, response.Status)
	}
	return string(body), errors.Join(err, response.Body.Close())
}

// failOver ends the pod that leads, and waits until the other one does. Only a leader has that metric.
func (r *release) failOver(t testing.TB, leaderMetric string) {
	t.Helper()
	if len(r.pods) != 2 {
		t.Fatalf("there are %d pods", len(r.pods))
	}
	for range 2 {
		var leader int
		harness.Eventually(t, func() error {
			if leader = slices.IndexFunc(r.pods, func(p *pod) bool { return p.shows(t, leaderMetric) }); leader < 0 {
				return errors.New("no pod leads")
			}
			return nil
		})
		if len(r.pods) == 1 {
			return
		}
		if r.pods[1-leader].shows(t, leaderMetric) {
			t.Fatal("both pods lead")
		}
		r.requireRights(t)
		r.pods[leader].Stop(t)
		r.pods = slices.Delete(r.pods, leader, leader+1)
	}
}

func (p *pod) shows(t testing.TB, metric string) bool {
	t.Helper()
	text, err := p.fetch(t, "metrics", "/metrics")
	must(t, err)
	return strings.Contains(text, "\n"+metric)
}
