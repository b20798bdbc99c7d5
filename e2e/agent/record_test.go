package agent

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// records returns the Secrets that hold records. A head comes before its parts.
func (s *site) records() (refs []kube.Ref) {
	secrets, err := s.person.List(s.Context(), kube.SecretRef(s.ns, ""), "plumbline.dev/record-of")
	s.must(err)
	for i := range secrets {
		refs = append(refs, kube.RefOf(&secrets[i]))
	}
	return refs
}

// noise is a ConfigMap that does not compress.
func noise(name string, seed byte) string {
	data := make([]byte, 520<<10)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // It cannot fail.
	return configMap(name, base64.StdEncoding.EncodeToString(data))
}

func splitRecord(s *site) {
	s.commit(files{"a.yaml": noise("a", 1), "b.yaml": noise("b", 2), "old.yaml": configMap("old", "git")})
	s.once()
	s.must(same(len(s.records()), 2))
	s.commit(nil, "old.yaml")
	s.once()
	s.wantValue("old", absent)
	s.must(same(len(s.records()), 2))

	// A part does not outlive its head.
	s.must(s.person.DeleteNamed(s.Context(), s.records()[0]))
	s.commit(files{"c.yaml": configMap("c", "git")}, "a.yaml", "b.yaml")
	s.once()
	s.must(same(len(s.records()), 1))
}

// spoil deploys two objects, patches the record or deletes it, and commits the removal of one of them.
func (s *site) spoil(patch string) {
	s.commit(files{"a.yaml": configMap("a", "1"), "old.yaml": configMap("old", "git")})
	s.once()
	if head := s.records()[0]; patch == "" {
		s.must(s.person.DeleteNamed(s.Context(), head))
	} else {
		s.patch(head, "kubectl-edit", patch)
	}
	s.commit(files{"a.yaml": configMap("a", "2")}, "old.yaml")
}

// wantFreshStart checks that a lost record is reported, and that nothing is pruned on a guess.
func (s *site) wantFreshStart(says string) {
	restore := s.hideGit()
	s.fail("cannot use the repository", s.agentArgs("--once")...)
	s.must(contains(strings.Join(s.awaitBundle("shop", api.WaitApplied).Warnings, "\n"), says))
	restore()

	s.once()
	s.must(contains(strings.Join(s.awaitBundle("shop", api.Ready).Warnings, "\n"), says))
	s.wantValue("a", "2")
	s.wantValue("old", "git")

	s.commit(files{"b.yaml": configMap("b", "git")}, "a.yaml")
	s.once()
	s.wantValue("a", absent)
	s.must(same(len(s.awaitBundle("shop", api.Ready).Warnings), 0))
}

func deletedRecord(s *site) {
	s.spoil("")
	s.wantFreshStart("the record was deleted")
}

func damagedRecord(s *site) {
	s.spoil(`{"stringData":{"record":"garbage"}}`)
	s.wantFreshStart("the record is damaged")
}

func newerRecord(s *site) {
	s.spoil(`{"stringData":{"format":"999"}}`)
	version := s.get(s.records()[0]).GetResourceVersion()
	s.fail("upgrade the agent", s.agentArgs("--once")...)
	s.wantValue("a", "1")
	s.wantValue("old", "git")
	s.must(same(s.get(s.records()[0]).GetResourceVersion(), version))
}

func unlabelledRecord(s *site) {
	s.spoil(`{"metadata":{"labels":null}}`)
	s.start()
	s.awaitValue("a", "2")
	s.awaitValue("old", absent)
}
