package redact_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// The server stands in for a proxy or a webhook. e2e/faults/access has the real ones.
func TestRefusalsQuoteNoTokenAndNoSecret(t *testing.T) {
	stored := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("stored ", 20)))
	for _, format := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf, "text/plain"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			message := fmt.Sprint("no ", r.Header.Get("Authorization"), " hunter2 ", stored)
			w.Header().Set("Content-Type", format)
			w.WriteHeader(http.StatusBadRequest)
			switch format {
			case runtime.ContentTypeJSON:
				_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "BadRequest", "message": %q}`, message)
			case runtime.ContentTypeProtobuf:
				_ = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(&metav1.Status{
					TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Reason: metav1.StatusReasonBadRequest, Message: message,
				}, w)
			default:
				_, _ = fmt.Fprint(w, message)
			}
		}))
		defer server.Close()
		config := &rest.Config{Host: server.URL, BearerToken: "opensesame", WrapTransport: redact.Refusals}
		if format != "text/plain" {
			config.ContentType = format
		}
		_, err := core.NewForConfigOrDie(config).Secrets("a").Create(t.Context(), &corev1.Secret{Data: map[string][]byte{"a": []byte("hunter2")}}, metav1.CreateOptions{})
		var refusal *apierrors.StatusError
		if !errors.As(err, &refusal) || !apierrors.IsBadRequest(err) {
			t.Fatalf("%s: got %v", format, err)
		}
		if said := refusal.ErrStatus.String(); !strings.Contains(said, "no Bearer (hidden) (hidden) (hidden)") || strings.Contains(said, "hunter2") {
			t.Errorf("%s: got %s", format, said)
		}
	}
}
