package verdict

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

const webhookConfiguration = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: verdict}
webhooks:
  - name: mutate.verdict.test
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig: {url: %q, caBundle: %q}
    objectSelector: {matchExpressions: [{key: mutate, operator: Exists}]}
    rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]
`

const webhookProbe = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: probe, labels: {mutate: mirror}}
spec:
  selector: {matchLabels: {app: probe}}
  template: {metadata: {labels: {app: probe}}, spec: {containers: [{name: app, image: app}]}}
`

// startWebhook returns once the API server sends labelled Deployments through mutate.
func startWebhook(t *testing.T, cluster *harness.Cluster) {
	server := httptest.NewTLSServer(http.HandlerFunc(admit))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	cluster.Apply(t, fmt.Sprintf(webhookConfiguration, server.URL, base64.StdEncoding.EncodeToString(ca)))
	harness.Eventually(t, func() error {
		out, err := cluster.KubectlWithInput(t.Context(), webhookProbe, "create", "--filename=-", "--dry-run=server", "--output=yaml")
		if err == nil && !strings.Contains(out, "mirror.test/app") {
			err = fmt.Errorf("the webhook did not mutate %s", out)
		}
		return err
	})
}

func admit(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var deployment appsv1.Deployment
	var patch []byte
	err := json.NewDecoder(r.Body).Decode(&review)
	if err == nil {
		err = json.Unmarshal(review.Request.Object.Raw, &deployment)
	}
	if err == nil {
		patch, err = json.Marshal(mutate(&deployment))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	patchType := admissionv1.PatchTypeJSONPatch
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: &patchType, Patch: patch}
	review.Request = nil
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // the API server reports a lost answer
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// mutate does what the Deployment's `mutate` label asks: mirror, sidecar or stamp.
func mutate(deployment *appsv1.Deployment) []operation {
	const first = "/spec/template/spec/containers/0"
	containers := deployment.Spec.Template.Spec.Containers
	switch deployment.Labels["mutate"] {
	case "mirror":
		if image := containers[0].Image; !strings.HasPrefix(image, "mirror.test/") {
			return []operation{{"replace", first + "/image", "mirror.test/" + image}}
		}
	case "sidecar":
		if !slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Name == "proxy" }) {
			return []operation{{"add", first, corev1.Container{Name: "proxy", Image: "proxy:1"}}}
		}
	case "stamp":
		metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, "admitted-at", strconv.FormatInt(time.Now().UnixNano(), 10))
		return []operation{{"add", "/metadata/annotations", deployment.Annotations}}
	}
	return []operation{}
}
