package agent

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// uids returns the UIDs of objects, followed by a time for each that is being deleted.
func (s *site) uids(objects string) string {
	s.Helper()
	return s.kubectl("get " + objects + " --ignore-not-found --output=jsonpath={..metadata.uid}{..metadata.deletionTimestamp}")
}

// awaitField waits until a JSONPath of an object contains a text.
func (s *site) awaitField(object, path, text string) {
	s.Helper()
	harness.Eventually(s, func() error {
		return contains(s.kubectl("get "+object+" --ignore-not-found --output=jsonpath="+path), text)
	})
}

func (s *site) awaitDeleted(object string) {
	s.Helper()
	s.kubectl("wait --for=delete --timeout=90s " + object)
}

// awaitRetained waits until a bundle gives this reason for keeping an object.
func (s *site) awaitRetained(bundle, reason string) {
	s.Helper()
	s.awaitField("bundledeployment/"+bundle, "{.status.retainedStatus[*].reason}", s.expand(reason))
}

func claim(namespace, metadata string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: " + namespace + ", " + metadata +
		"}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
}

func forceKeepsClaims(s *site) {
	database := func(size string) files {
		return files{"fleet.yaml": "helm: {force: true}", "db.yaml": `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: $NS}
spec:
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: ` + size + `}}}}]
`}
	}
	const owners = "{.metadata.ownerReferences[*].uid}"
	s.commit(database("1Gi"))
	s.once()
	first := s.uids("statefulset/db")
	s.awaitField("pvc/data-db-0", owners, first)
	before := s.uids("pvc/data-db-0 pod/db-0")

	s.commit(database("2Gi"))
	s.once()
	second := s.uids("statefulset/db")
	if second == first {
		s.Fatal("the StatefulSet was not recreated")
	}
	s.awaitField("pod/db-0", owners, second)
	s.must(same(s.uids("pvc/data-db-0 pod/db-0"), before))
}

// A database resource refuses downgrades, and its operator has given it a claim.
func ownedClaim(s *site) {
	const database, definition = "widgets.$NS.example.com/one", "crd/widgets.$NS.example.com"
	guarded := strings.Replace(widgets, "x-kubernetes-preserve-unknown-fields: true",
		"properties: {spec: {type: object, properties: {size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf}]}}}}", 1)
	s.commit(files{
		"fleet.yaml":      "{correctDrift: {enabled: true, force: true}, deleteCRDResources: true}",
		"definition.yaml": guarded, "widget.yaml": widget, "a.yaml": configMap("a", "git"),
	})
	s.start()
	s.awaitRepo("Ready")
	original := s.uids(database)
	s.kubectl("patch " + database + ` --type=merge --patch={"spec":{"size":2}}`)
	s.awaitField("bundledeployment/shop", "{.status}", "plumbline.dev/recreate")
	s.must(same(s.uids(database), original))

	// That consent covers the resource, and not its claim.
	s.apply(claim("$NS", fmt.Sprintf("ownerReferences: [{apiVersion: $NS.example.com/v1, kind: Widget, name: one, uid: %s}]", original)))
	before := s.uids(database + " pvc/data " + definition)
	s.commit(files{"widget.yaml": strings.Replace(widget, "name: one", `name: one, annotations: {plumbline.dev/recreate: "true"}`, 1)})
	s.awaitBundle("shop", api.ErrApplied, "would delete PersistentVolumeClaim")

	s.commit(nil, "definition.yaml", "widget.yaml")
	await(s, s.bundle("shop"), func(d *api.BundleDeployment) error {
		failures := []error{same(len(d.Status.RetainedStatus), 2)}
		for _, retained := range d.Status.RetainedStatus {
			failures = append(failures, contains(retained.Reason, "would delete"))
		}
		return errors.Join(failures...)
	})
	s.must(same(s.uids(database+" pvc/data "+definition), before))
	s.kubectl("annotate pvc/data plumbline.dev/prune=true")
	s.awaitDeleted(definition)
}

func claimKeepsNamespace(s *site) {
	s.commit(files{"fleet.yaml": "deleteNamespace: true", "a.yaml": configMap("a", "git"), "namespace.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-data}}"})
	s.start()
	s.awaitRepo("Ready")
	s.cluster.Apply(s, s.expand(claim("$NS-data", "")))
	before := s.uids("namespace/$NS-data")
	s.commit(nil, "namespace.yaml")
	s.awaitRetained("shop", "would delete PersistentVolumeClaim $NS-data/data")
	s.must(same(s.uids("namespace/$NS-data"), before))
	s.kubectl("annotate --namespace=$NS-data pvc/data plumbline.dev/prune=true")
	s.awaitDeleted("namespace/$NS-data")
}

func policyClearsNothing(s *site) {
	web := func(image string) files {
		return files{"web.yaml": strings.Replace(deployment("web", image, "a"), "  replicas: 1\n", "", 1)}
	}
	s.commit(web("web:1"))
	s.once()
	s.kubectl(`patch deployment/web --patch={"spec":{"replicas":2}}`)
	s.apply(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}]
  validations: [{expression: object.spec.replicas < 2, message: too many}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny]}}`)
	harness.Eventually(s, func() error {
		_, err := s.cluster.Kubectl(s.Context(), "--namespace", s.ns, "create", "deployment", "probe", "--image=probe", "--replicas=2", "--dry-run=server")
		return contains(fmt.Sprint(err), "too many")
	})
	s.commit(web("web:2"))
	s.fail("too many", s.agentArgs("--once")...)
	s.must(same(s.kubectl("get deployment/web --output=jsonpath={.spec.replicas}"), "2"))
}

// The GitRepo that gains the object would not poll for an hour by itself.
func moveBetweenGitRepos(s *site) {
	s.commit(files{"a/a.yaml": configMap("a", "git"), "a/moved.yaml": configMap("moved", "old"), "a/dropped.yaml": configMap("dropped", "git"), "b/b.yaml": configMap("b", "git")})
	s.startForGitRepos()
	s.apply(gitRepo("shop", s.url, "paths: [a],") + gitRepo("other", s.url+"/", "paths: [b], pollingInterval: 1h,"))
	s.awaitBundle("shop-a", api.Ready)
	s.awaitBundle("other-b", api.Ready)
	before := s.uids("configmap/moved")
	s.commit(files{"b/moved.yaml": configMap("moved", "new")}, "a/moved.yaml", "a/dropped.yaml")
	s.awaitValue("dropped", absent)
	s.awaitValue("moved", "new")
	s.must(same(s.uids("configmap/moved"), before))
}

// No container runs, so a local process with the pod's token stands in for the agent's pod.
func agentKeepsItself(s *site) {
	const itself = "deployment/agent configmap/settings serviceaccount/agent clusterrole/$NS clusterrolebinding/$NS"
	s.commit(files{
		"web/fleet.yaml": noOptions, "web/a.yaml": configMap("web", "git"), "agent/fleet.yaml": noOptions,
		"agent/all.yaml": configMap("settings", "git") + configMap("unused", "git") + deployment("agent", "agent:1", "settings") + `      serviceAccountName: agent
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: agent, namespace: $NS}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}
subjects: [{kind: ServiceAccount, name: agent, namespace: $NS}]
`})
	s.once()
	s.kubectl("rollout status deployment/agent --timeout=90s")
	before := s.uids(itself)
	token := s.kubectl("create token agent --bound-object-kind=Pod --bound-object-name=" + s.kubectl("get pods --output=jsonpath={.items[0].metadata.name}"))
	s.plumbline.Kubeconfig = filepath.Join(s.TempDir(), "kubeconfig")
	s.must(s.cluster.WriteKubeconfig(s.plumbline.Kubeconfig, token))

	s.commit(nil, "agent")
	s.once()
	s.wantValue("unused", absent)
	s.must(same(s.uids(itself), before))
}
