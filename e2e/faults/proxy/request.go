package proxy

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Request is what a client asks for.
type Request struct {
	// Verb is get, list, watch, create, update, patch or delete. An apply is a patch.
	Verb string
	// Path is that of the URL. Discovery and schemas have a Path and no Resource.
	Path string
	// Resource is a plural in lower case, such as "configmaps".
	Group, Resource, Subresource string
	// Name comes from the body for a creation in JSON. A Namespace has a Name and no Namespace.
	Namespace, Name string
	DryRun          bool
	// As is the impersonated user, if any.
	As   string
	Body []byte
}

// Watch reports whether the request opens a watch.
func (r Request) Watch() bool { return r.Verb == "watch" }

// Writes reports whether the request can change what is stored. Dry runs and access reviews cannot.
func (r Request) Writes() bool {
	return !r.DryRun && !strings.HasSuffix(r.Resource, "reviews") && slices.Contains([]string{"create", "update", "patch", "delete"}, r.Verb)
}

// String gives a line such as "patch configmaps shop/settings (dry run)".
func (r Request) String() string {
	if r.Resource == "" {
		return r.Verb + " " + r.Path
	}
	text := strings.TrimSpace(r.Verb + " " + path.Join(r.Resource, r.Subresource) + " " + path.Join(r.Namespace, r.Name))
	if r.DryRun {
		text += " (dry run)"
	}
	return text
}

var verbs = map[string]string{
	http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
}

// parse reads the body, and leaves it to be read again.
func parse(r *http.Request) (Request, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Request{}, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	query := r.URL.Query()
	request := Request{Verb: verbs[r.Method], Path: r.URL.Path, DryRun: query.Has("dryRun"), As: r.Header.Get("Impersonate-User"), Body: body}
	request.locate()

	var sent struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		DryRun   []string          `json:"dryRun"`
	}
	_ = json.Unmarshal(body, &sent) // a body in another encoding adds nothing
	watch, _ := strconv.ParseBool(query.Get("watch"))
	switch {
	case watch:
		request.Verb = "watch"
	case request.Verb == "get" && request.Resource != "" && request.Name == "":
		request.Verb = "list"
	case request.Verb == "create" && request.Name == "":
		request.Name = sent.Metadata.Name
	case request.Verb == "delete" && len(sent.DryRun) > 0:
		request.DryRun = true
	}
	return request, nil
}

// locate reads /api/VERSION or /apis/GROUP/VERSION, and then [namespaces/NAMESPACE/]RESOURCE[/NAME[/SUBRESOURCE]].
func (r *Request) locate() {
	parts := strings.Split(strings.Trim(r.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		r.Group, parts = parts[1], parts[3:]
	default:
		return
	}
	if parts[0] == "namespaces" && len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	r.Resource, r.Name, r.Subresource = parts[0], parts[1], parts[2]
}
