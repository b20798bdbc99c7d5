package crash

import (
	"encoding/base64"
	"fmt"
	"os/exec"
	"strings"
	"sync"

	helm "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

const firstRevision = "sh.helm.release.v1.web.v1"

// helmInstall is a release that the helm program has installed. Sites get copies, which are far cheaper.
type helmInstall struct {
	once     sync.Once
	revision *corev1.Secret
}

func (s *site) revisionByHelm() *corev1.Secret {
	s.installed.once.Do(func() {
		program, err := programs.Helm(s.Context())
		s.must(err)
		cmd := exec.CommandContext(s.Context(), program.Path, strings.Fields("install web ./a --namespace original --create-namespace --no-hooks")...)
		cmd.Dir, cmd.Env = s.git.Dir, []string{"HOME=" + s.TempDir(), "KUBECONFIG=" + s.cluster.Kubeconfig(controlplane.Person)}
		if out, err := cmd.CombinedOutput(); err != nil {
			s.Fatalf("helm install: %v: %s", err, out)
		}
		s.installed.revision, err = kube.Decode[corev1.Secret](s.get(object.SecretRef("original", firstRevision)))
		s.must(err)
	})
	if s.installed.revision == nil {
		s.Fatal("helm install has failed")
	}
	return s.installed.revision
}

func (s *site) installAsHelm() { s.install("helm", func(*helm.Release) {}) }

// installAsFleet simulates Fleet: the release and its objects get the marks that Fleet leaves.
func (s *site) installAsFleet() {
	s.install("fleetagent", func(stored *helm.Release) {
		objects, err := release.Objects(stored, false)
		s.must(err)
		stored.Manifest, stored.Chart.Metadata.Annotations = "", map[string]string{"fleet.cattle.io/bundle-id": s.name + "-a"}
		for _, o := range objects {
			o.SetAnnotations(map[string]string{"objectset.rio.cattle.io/id": "default-" + s.name + "-a"})
			text, err := yaml.Marshal(o.Object)
			s.must(err)
			stored.Manifest += fmt.Sprintf("---\n%s", text)
		}
	})
}

// install puts version 1 of the chart in place, as a field manager.
func (s *site) install(manager string, edit func(*helm.Release)) {
	s.commit(chart("a", 1, ""))
	original := s.revisionByHelm()
	stored, err := release.Decode(original.Data["release"])
	s.must(err)
	stored.Namespace = s.app()
	edit(stored)
	encoded, err := release.Encode(stored)
	s.must(err)
	revision := object.SecretRef(s.app(), firstRevision).Empty()
	revision.SetLabels(original.Labels)
	revision.Object["type"], revision.Object["data"] = string(original.Type), map[string]any{"release": base64.StdEncoding.EncodeToString(encoded)}
	s.must(s.person.EnsureNamespace(s.Context(), s.app()))
	s.applyAs(manager, revision)

	objects, err := release.Objects(stored, false)
	s.must(err)
	for _, o := range objects {
		o.SetNamespace(s.app())
		o.SetLabels(map[string]string{})
		if o.GetAnnotations() == nil {
			o.SetAnnotations(map[string]string{})
		}
		release.Name{Namespace: s.app(), Name: "web"}.Mark(o.Unstructured)
		s.applyAs(manager, o.Unstructured)
	}
}

func (s *site) applyAs(manager string, obj *object.Object) {
	_, err := s.resource(obj).Apply(s.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: manager})
	s.must(err)
}
