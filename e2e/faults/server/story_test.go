package server

import (
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// shortestFault leaves time for retries, and for a busy loop to show.
const shortestFault = 4 * time.Second

// fault is something that goes wrong for a while.
type fault struct {
	// begin starts it. strike follows the hand edits and the commit, and end repairs it. Only begin is required.
	begin, strike, end func()
	// felt returns an error until the agent has run into it.
	felt func() error
	// mute is set when it keeps the agent from writing its status.
	mute bool
}

const drifted = "deleted missing, edited modified"

// endure plays one story under a fault. People edit two bundles, of which one corrects drift. A commit
// changes a third: it edits, adds, removes and moves an object, and brings a new API group. Nothing
// happens to a fourth, except that the object moves there.
func (s *site) endure(f fault) {
	s.start(map[string]string{
		"watched/fleet.yaml": s.options(""), "watched/all.yaml": config("edited", "git") + config("deleted", "git"),
		"corrected/fleet.yaml": s.options(correctDrift), "corrected/all.yaml": config("restored", "git"),
		"changing/fleet.yaml": s.options(""), "changing/all.yaml": config("changed", "git") + config("removed", "git") + config("moved", "git"),
		"steady/fleet.yaml": s.options(""), "steady/all.yaml": deployment("web") + widget(sharedGroup, "gadget", 1),
	})
	for _, bundle := range []string{"watched", "corrected", "changing", "steady"} {
		s.await(bundle, inSync)
	}
	_, before, err := s.configs()
	s.must(err)

	f.begin()
	began := time.Now()
	s.patch(configMaps, "edited", "kubectl-edit", `{"data":{"value":"hand"}}`)
	s.patch(configMaps, "restored", "kubectl-edit", `{"data":{"value":"hand"}}`)
	s.must(s.resource(configMaps).Delete(s.Context(), "deleted", metav1.DeleteOptions{}))
	s.repo.Commit(s, map[string]string{
		"changing/all.yaml": config("changed", "newer") + config("added", "git") + "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}}\n",
		"steady/moved.yaml": config("moved", "git"),
	})
	if f.strike != nil {
		f.strike()
	}
	if f.felt != nil {
		harness.Eventually(s, f.felt)
	}
	if !f.mute {
		harness.Eventually(s, s.truthful)
	}
	told := len(s.history("watched")) - 1
	if f.end != nil {
		time.Sleep(shortestFault - time.Since(began))
		f.end()
	}

	harness.Eventually(s, func() error {
		return errors.Join(s.says("watched", drifted), s.says("corrected", inSync), s.says("changing", inSync), s.says("steady", inSync),
			s.handled(), s.applied(), s.configsAre(map[string]string{"edited": "hand", "restored": "git", "changed": "newer", "added": "git", "moved": "git"}))
	})
	_, after, err := s.configs()
	s.must(err)
	for name, uid := range after {
		if before[name] != "" && before[name] != uid {
			s.Errorf("%s was deleted and created again", name)
		}
	}
	// Its watches work again.
	s.patch(configMaps, "added", "kubectl-edit", `{"data":{"value":"hand"}}`)
	s.await("changing", "added modified")

	s.deletedOnly("removed")
	s.neverClaimed("watched", "deleted missing", "edited modified")
	s.neverClaimed("corrected", "restored modified")
	s.neverClaimed("changing", "removed extra", "added modified")
	s.neverClaimed("steady")
	if !f.mute && slices.ContainsFunc(s.history("watched")[told:], func(status api.BundleDeploymentStatus) bool { return verdict(status) == inSync }) {
		s.Error("the edited bundle went back to in sync")
	}
}

// applied returns an error until the commit has landed in full.
func (s *site) applied() error {
	values, _, err := s.configs()
	if err == nil && (values["changed"] != "newer" || values["added"] == "" || values["removed"] != "") {
		err = fmt.Errorf("the commit is not applied: %v", values)
	}
	return errors.Join(err, s.has(roles, "reader", "reader", "metadata", "name"))
}

// truthful returns an error while any status is neither right nor unknown.
func (s *site) truthful() error {
	failures := []error{s.says("watched", drifted, unknown)}
	if s.applied() != nil {
		failures = append(failures, s.says("changing", unknown))
	}
	if s.has(configMaps, "restored", "git", "data", "value") != nil {
		failures = append(failures, s.says("corrected", unknown))
	}
	repo, err := s.repoStatus()
	if err == nil && repo.Summary.Modified+repo.Summary.ErrApplied == 0 {
		err = fmt.Errorf("the repository's summary shows nothing wrong: %+v", repo.Summary)
	}
	return errors.Join(append(failures, err)...)
}
