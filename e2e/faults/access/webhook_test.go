package access

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/e2e/faults/stage"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// tattler is an admission webhook whose refusals quote the new and the old object in several ways.
type tattler struct {
	// refusals maps a text to a *transcript. A request is refused if "OPERATION namespace/name" holds the text.
	refusals sync.Map
}

const tattled = "not allowed here"

func startWebhook(t *testing.T, cluster *harness.Cluster) *tattler {
	w := &tattler{}
	server := httptest.NewTLSServer(w)
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	cluster.Apply(t, fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: tattler},
 webhooks: [{name: tattler.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 30, clientConfig: {url: %q, caBundle: %q},
   rules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets, configmaps], operations: [CREATE, UPDATE, DELETE]}]}]}`,
		server.URL, base64.StdEncoding.EncodeToString(ca)))
	w.refuse("default/probe")
	harness.Eventually(t, func() error {
		_, err := cluster.Kubectl(t.Context(), "create", "configmap", "probe", "--dry-run=server")
		return stage.Contains(fmt.Sprint(err), tattled)
	})
	return w
}

// refuse returns the text of the refusals, and what ends them.
func (w *tattler) refuse(matching string) (said *transcript, allow func()) {
	said = &transcript{}
	w.refusals.Store(matching, said)
	return said, func() { w.refusals.Delete(matching) }
}

func (w *tattler) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	request := review.Request
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	for matching, said := range w.refusals.Range {
		if strings.Contains(fmt.Sprintf("%s %s/%s", request.Operation, request.Namespace, request.Name), matching.(string)) {
			message := said.(*transcript).say(tattled + ": " + quote(request.Object.Raw) + quote(request.OldObject.Raw))
			review.Response.Allowed, review.Response.Result, review.Response.Warnings = false, &metav1.Status{Message: message}, []string{message}
		}
	}
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(review) // The API server reports a lost answer.
}

// quote is brief, because a status would cut a long message short, and might spare a secret by luck.
func quote(raw []byte) (text string) {
	var secret corev1.Secret
	var configMap corev1.ConfigMap
	switch {
	case json.Unmarshal(raw, &configMap) != nil:
	case configMap.Kind == "ConfigMap":
		inJSON, _ := json.Marshal(configMap.Data)
		text = fmt.Sprintf("%s %s %q ", configMap.Name, inJSON, configMap.Data)
	case json.Unmarshal(raw, &secret) == nil:
		for _, value := range secret.Data {
			if text += base64.StdEncoding.EncodeToString(value) + " "; len(value) < 100 {
				text += fmt.Sprintf("%s %q %v ", value, value, value)
			}
		}
	}
	return text
}
