package controlplane

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

const auditFile = "audit.log"

// auditPolicy logs a request on arrival, before impersonation takes effect. So
// a request is in the log by the time it is answered, whoever the agent acted as.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules:
  - {level: Metadata, users: [` + Agent + `]}
  - {level: None}
`

// Request is one request by Agent, as far as its URL tells. So a create has no
// Name, and a delete that asks for a dry run in its body counts as a real one.
type Request struct {
	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	Verb   string
	DryRun bool
	URI    string
	// These are empty for discovery and other requests that concern no resource.
	Resource, Subresource, Namespace, Name string
}

// Mutating reports whether the request is a write or the dry run of one.
func (r Request) Mutating() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

// Heartbeat reports whether the request is the one write a minute with which a hub or a standalone agent shows that it is alive.
func (r Request) Heartbeat() bool {
	return r.Resource == "gitrepos" && r.Subresource == "status" && strings.Contains(r.URI, "fieldManager="+heartbeat.Manager)
}

// String returns the verb and the URI.
func (r Request) String() string { return r.Verb + " " + r.URI }

// Requests returns every request that Agent has made so far, oldest first,
// including those made while impersonating. Callers must not modify the result.
func (c *ControlPlane) Requests() ([]Request, error) {
	requests, err := c.audit.read(c.file(auditFile))
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return requests, nil
}

// auditLog parses each line of a growing file once.
type auditLog struct {
	mu       sync.Mutex
	offset   int64
	requests []Request
}

func (a *auditLog) read(path string) ([]Request, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(a.offset, io.SeekStart); err != nil {
		return nil, err
	}
	unread, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(unread[:bytes.LastIndexByte(unread, '\n')+1]) {
		request, err := parseEvent(line)
		if err != nil {
			return nil, err
		}
		a.requests = append(a.requests, request)
		a.offset += int64(len(line))
	}
	return slices.Clip(a.requests), nil
}

func parseEvent(line []byte) (Request, error) {
	var event struct {
		Verb, RequestURI string
		ObjectRef        struct{ Resource, Subresource, Namespace, Name string }
	}
	if err := json.Unmarshal(line, &event); err != nil {
		return Request{}, err
	}
	uri, err := url.ParseRequestURI(event.RequestURI)
	if err != nil {
		return Request{}, err
	}
	ref := event.ObjectRef
	return Request{
		Verb: event.Verb, DryRun: uri.Query().Has("dryRun"), URI: event.RequestURI,
		Resource: ref.Resource, Subresource: ref.Subresource, Namespace: ref.Namespace, Name: ref.Name,
	}, nil
}
