package redact

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

// maxRefusal is above the largest object that a refusal could quote.
const maxRefusal = 16 << 20

var (
	secretsPath = regexp.MustCompile(`/api/v1/namespaces/[^/]+/secrets(/|$)`)
	// encoded matches a long value of a Secret's data, such as a packed record, which holds other Secrets.
	encoded = regexp.MustCompile(`[A-Za-z0-9+/]{100,}={0,2}`)
)

// Refusals wraps the transport to a Kubernetes API server. In an answer that is an error, it hides
// the request's bearer token and the values of a Secret that the request carried. An admission
// webhook or a proxy may quote either. It must lie inside whatever adds the token.
func Refusals(next http.RoundTripper) http.RoundTripper { return refusals{next} }

type refusals struct{ next http.RoundTripper }

func (t refusals) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t refusals) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := t.next.RoundTrip(request)
	if err != nil || answer.StatusCode < http.StatusMultipleChoices {
		return answer, err
	}
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxRefusal))
	if _ = answer.Body.Close(); err != nil {
		return nil, err
	}
	hide := hiderFor(request)
	var status metav1.Status
	if decodeInto(body, &status) {
		status.APIVersion, status.Kind, status.Message = "v1", "Status", hide(status.Message)
		if status.Details != nil {
			for i, cause := range status.Details.Causes {
				status.Details.Causes[i].Message = hide(cause.Message)
			}
		}
		body, _ = json.Marshal(&status) // It was just decoded.
		answer.Header.Set("Content-Type", "application/json")
	} else {
		body = []byte(hide(string(body)))
	}
	answer.Header.Del("Content-Length")
	answer.Body, answer.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return answer, nil
}

func hiderFor(request *http.Request) func(string) string {
	_, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	values := Values{token}
	if request.Method == http.MethodGet || !secretsPath.MatchString(request.URL.Path) {
		return values.Text
	}
	var secret corev1.Secret
	if body := bodyOf(request); !decodeInto(body, &secret) {
		_ = json.Unmarshal(body, &secret) // A merge patch has no kind, and a deletion no values.
	}
	for _, value := range secret.Data {
		values = append(values, string(value))
	}
	for _, value := range secret.StringData {
		values = append(values, value)
	}
	// The server may also quote what is stored, which the request does not tell.
	return func(text string) string { return encoded.ReplaceAllString(values.Text(text), Hidden) }
}

func bodyOf(request *http.Request) []byte {
	if request.GetBody == nil {
		return nil
	}
	reader, err := request.GetBody()
	if err != nil {
		return nil
	}
	body, _ := io.ReadAll(reader) // It is in memory.
	return body
}

// decodeInto reports whether body is a T, as JSON or protobuf.
func decodeInto[T any](body []byte, into *T) bool {
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	typed, ok := any(object).(*T)
	if ok = ok && err == nil; ok {
		*into = *typed
	}
	return ok
}
