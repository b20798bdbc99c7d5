package server

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// stall keeps the hand edits from the agent's open watches.
func (s *site) stall() {
	harness.Eventually(s, func() error {
		if s.proxy.Watches(func(r proxy.Request) bool { return r.Resource == "configmaps" }) == 0 {
			return errors.New("the agent watches no ConfigMaps")
		}
		return nil
	})
	s.proxy.StallWatches(nil)
}

func watchesDropped(s *site) {
	s.endure(fault{begin: s.stall, strike: func() { s.proxy.DropWatches(nil) }})
}

func watchesExpired(s *site) {
	s.endure(fault{begin: s.stall, strike: func() { s.proxy.ExpireWatches(nil) }})
}

// Nothing ever ends these watches, as behind a load balancer that has lost the server.
func watchesStalled(s *site) { s.endure(fault{begin: s.stall}) }

// Every new watch opens and stays empty too, as behind a proxy that buffers.
func watchesMuted(s *site) {
	s.endure(fault{
		begin: func() {
			s.proxy.Intercept(func(c *proxy.Call) {
				if query := c.HTTP.URL.Query(); c.Watch() && c.Resource == "configmaps" {
					query.Set("fieldSelector", "metadata.name=nothing")
					query.Del("allowWatchBookmarks")
					c.HTTP.URL.RawQuery = query.Encode()
				}
			})
			s.stall()
		},
	})
}

// A connection that is closed in answer to a watch is no error to client-go.
func connectionsClosed(s *site) {
	var closed meter
	s.endure(fault{
		begin: func() {
			s.proxy.Intercept(func(c *proxy.Call) {
				if c.Watch() && c.Resource == "configmaps" {
					closed.note(c.HTTP.URL.Query().Get("fieldSelector"))
					s.proxy.Disconnect()
					c.Cut()
				}
			})
			s.proxy.Disconnect()
		},
		felt: closed.any,
		end:  func() { s.proxy.Intercept(nil) },
	})
}

// The server is killed after the hand edits, which the agent has not heard of, and before its next poll or soon after.
func restart(s *site) {
	s.endure(fault{begin: s.stall, strike: func() {
		s.cluster.StopAPIServer()
		s.proxy.Disconnect()
		s.repo.Commit(s, map[string]string{"changing/more.yaml": widget(sharedGroup, "gizmo", 1)})
		s.must(s.cluster.StartAPIServer(s.Context()))
	}})
}

const webhookConfiguration = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %s}
webhooks:
  - name: check.server.test
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig: {url: %q, caBundle: %q}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    matchConditions: [{name: not-by-hand, expression: "request.userInfo.username == 'agent' || request.name == 'probe'"}]
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: ["*"]}]
`

// The webhook resets each stream, so the server's error reads differently every time.
func webhookDown(s *site) {
	var down atomic.Bool
	var failed meter
	webhook := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			panic(http.ErrAbortHandler)
		}
		if down.Load() {
			if review.Request.Name != "probe" {
				failed.note(review.Request.Name)
			}
			panic(http.ErrAbortHandler)
		}
		review.Response, review.Request = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}, nil
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // the API server reports a lost answer
	}))
	webhook.EnableHTTP2 = true
	webhook.StartTLS()
	s.Cleanup(webhook.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	s.cluster.Apply(s, fmt.Sprintf(webhookConfiguration, s.name, webhook.URL, base64.StdEncoding.EncodeToString(authority)))

	s.endure(fault{
		begin: func() {
			down.Store(true)
			harness.Eventually(s, func() error {
				probe := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "probe"}}}
				if _, err := s.resource(configMaps).Create(s.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err == nil {
					return errors.New("the server does not ask the webhook yet")
				}
				return nil
			})
		},
		felt: failed.any,
		end:  func() { down.Store(false) },
	})
	failed.atMost(s, 4) // An apply that fails like this is tried as an update too.
}

// A 403 says nothing about an object, even where the agent has a way to do without the answer.
func rightsWithdrawn(s *site) {
	const rule = "diff: {comparePatches: [{jsonPointers: [/spec/template/spec/containers/0/resources]}]}\n"
	s.start(map[string]string{
		"respelled/fleet.yaml": s.options(rule), "respelled/all.yaml": deployment("web"),
		"scaled/fleet.yaml": s.options(correctDrift), "scaled/all.yaml": deployment("worker"),
	})
	// An apply under the rule carries the live 500m along, so the server has yet to say what it makes of git's 0.5.
	s.repo.Commit(s, map[string]string{"respelled/all.yaml": strings.Replace(deployment("web"), "web:1", "web:2", 1)})
	harness.Eventually(s, func() error { return errors.Join(s.handled(), s.says("respelled", inSync), s.says("scaled", inSync)) })
	s.cluster.Apply(s, `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: worker},
		spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}}}`, "--namespace", s.name)

	s.proxy.Intercept(func(c *proxy.Call) {
		if c.DryRun && c.Name == "web" || c.Resource == "horizontalpodautoscalers" {
			c.Refuse(http.StatusForbidden, "the test refuses this request")
		}
	})
	s.repo.Commit(s, map[string]string{"respelled/fleet.yaml": s.options("")})
	s.patch(deployments, "worker", "kube-controller-manager", `{"spec":{"replicas":7}}`, "scale")
	s.await("respelled", unknown)
	s.await("scaled", unknown)

	s.proxy.Intercept(nil)
	s.await("respelled", inSync)
	s.await("scaled", inSync)
	s.must(s.has(deployments, "worker", 7, "spec", "replicas"))
	s.neverClaimed("respelled")
	s.neverClaimed("scaled")
	s.deletedOnly()
}

const forbiddingPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [UPDATE]}]
  validations: [{expression: "!('frozen' in oldObject.data)", reason: Forbidden}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

// A 403 from admission can be caused by the drift itself. Then the recorded values decide.
func policyForbids(s *site) {
	s.cluster.Apply(s, fmt.Sprintf(forbiddingPolicy, s.name))
	s.start(map[string]string{"watched/fleet.yaml": s.options(""), "watched/all.yaml": config("edited", "git")})
	s.cluster.Apply(s, "{apiVersion: v1, kind: ConfigMap, metadata: {name: probe}, data: {frozen: now}}", "--namespace", s.name)
	harness.Eventually(s, func() error {
		_, err := s.resource(configMaps).Patch(s.Context(), "probe", types.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		if !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("the policy is not in force yet"), err)
		}
		return nil
	})
	s.patch(configMaps, "edited", "kubectl-edit", `{"data":{"value":"hand","frozen":"now"}}`)
	s.await("watched", "edited modified")
}

// Deleting a definition deletes its objects, so they really are missing. The bundles' other objects are judged as ever.
func definitionDeleted(s *site) {
	const group = "fleeting.test"
	widgets := schema.GroupVersionResource{Group: group, Version: "v1", Resource: "widgets"}
	s.cluster.Apply(s, definition(group))
	s.start(map[string]string{
		"watched/fleet.yaml": s.options(""), "watched/all.yaml": widget(group, "first", 1) + config("edited", "git"),
		"corrected/fleet.yaml": s.options(correctDrift), "corrected/all.yaml": widget(group, "second", 1),
		"changing/fleet.yaml": s.options(""), "changing/all.yaml": widget(group, "third", 1) + config("kept", "git") + config("removed", "git"),
	})
	for _, bundle := range []string{"watched", "corrected", "changing"} {
		s.await(bundle, inSync)
	}

	s.cluster.MustKubectl(s, "delete", "customresourcedefinition", "widgets."+group)
	s.patch(configMaps, "edited", "kubectl-edit", `{"data":{"value":"hand"}}`)
	s.repo.Commit(s, map[string]string{"changing/all.yaml": widget(group, "third", 2) + config("kept", "git")})
	harness.Eventually(s, func() error {
		return errors.Join(s.handled(), s.says("watched", "edited modified, first missing"), s.says("corrected", unknown), s.says("changing", unknown))
	})
	s.deletedOnly() // Pruning comes after the apply, which cannot succeed.

	s.cluster.Apply(s, definition(group))
	harness.Eventually(s, func() error {
		return errors.Join(s.says("watched", "edited modified, first missing"), s.says("corrected", inSync), s.says("changing", inSync),
			s.has(widgets, "second", 1, "size"), s.has(widgets, "third", 2, "size"), s.configsAre(map[string]string{"edited": "hand", "kept": "git"}))
	})
	s.cluster.Apply(s, widget(group, "first", 1), "--namespace", s.name)
	s.patch(widgets, "third", "kubectl-edit", `{"size":9}`)
	s.await("watched", "edited modified")
	s.await("changing", "third modified")

	s.deletedOnly("removed")
	s.neverClaimed("watched", "edited modified", "first missing")
	s.neverClaimed("corrected", "second missing")
	s.neverClaimed("changing", "third missing", "third modified", "removed extra")
}
