package agent

import (
	"encoding/base64"
	"fmt"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

func handEdit(s *site) {
	s.commit(files{"all.yaml": configMap("a", "git") + secret("key", "password: hunter-git")})
	daemon := s.start()
	s.awaitRepo("Ready")
	s.patch(s.configMap("a"), "kubectl-edit", `{"data":{"value":"hand\u001b[2J"}}`)
	s.patch(object.SecretRef(s.ns, "key"), "kubectl-patch", `{"stringData":{"password":"hunter-hand"}}`)
	s.awaitBundle("shop", api.Modified, "configmap.v1", "secret.v1")

	table, report := s.run("status"), s.run("status", "-o", "json")
	s.must(contains(table, "ConfigMap "+s.ns+"/a is modified", `/data/value: live "hand`, `desired "git" (by kubectl-edit)`, "/data/password", "(by kubectl-patch)"))
	for _, hidden := range []string{"hunter", base64.StdEncoding.EncodeToString([]byte("hunter")), "\x1b"} {
		s.wantHidden(hidden, table, report, daemon.Log())
	}

	// The status is the agent's, whatever happens to it.
	s.must(s.person.DeleteNamed(s.Context(), s.bundle("shop")))
	s.must(s.person.DeleteNamed(s.Context(), s.gitRepo("shop")))
	s.awaitBundle("shop", api.Modified)
	s.awaitRepo("Modified")
}

func boundedStatus(s *site) {
	data := func(fill string) string {
		var pairs []string
		for key := range 12 {
			pairs = append(pairs, fmt.Sprintf(`"key%02d": %q`, key, strings.Repeat(fill, 2000)))
		}
		return `"data": {` + strings.Join(pairs, ", ") + "}"
	}
	var names []string
	all := files{}
	for i := range 12 {
		names = append(names, fmt.Sprintf("config%02d", i))
		all[names[i]+".json"] = fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q, "namespace": "$NS"}, %s}`, names[i], data("é"))
	}
	s.commit(all)
	s.once()
	for _, name := range names {
		s.patch(s.configMap(name), "kubectl-edit", "{"+data("ü")+"}")
	}
	s.once()
	got := s.awaitBundle("shop", api.Modified)
	s.must(same(got.ResourceCounts.Modified, 12))
	s.must(same(got.IncompleteState, true))
	s.must(same(len(got.ModifiedStatus), 12))
	for i, modified := range got.ModifiedStatus {
		s.must(same(modified.Name, names[i]))
		s.must(same(len(modified.Fields), 12))
	}
	stored, err := s.get(s.bundle("shop")).MarshalJSON()
	s.must(err)
	if len(stored) > 128<<10 {
		s.Errorf("the status takes %d bytes", len(stored))
	}

	version := s.get(s.bundle("shop")).GetResourceVersion()
	s.once()
	s.must(same(s.get(s.bundle("shop")).GetResourceVersion(), version))
}
