package status

import (
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

func TestACauseComesFirstAndIsToldOnce(t *testing.T) {
	const password = "s3cr3t-Passw0rd"
	waiting := health.Health{Transitioning: true, Messages: []string{"Available: 0/1"}}
	cause := &health.Cause{Pod: "z-0", Reason: "cannot start: no such file " + password}
	b := Bundle{Findings: Findings{}, Sensitive: redact.New(redact.Known{Given: redact.Values{password}})}
	for name, h := range map[string]health.Health{"a": waiting, "z": waiting.With(health.Pods{Cause: cause})} {
		ref := object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: name}
		b.Findings[ref.ID()] = Finding{Ref: ref, Health: h}
	}
	const want = "pod z-0 cannot start: no such file (hidden), Available: 0/1"
	s := b.Status()
	if !strings.HasPrefix(s.Message, "deployment.apps shop/z [progressing] "+want) {
		t.Errorf("the message is %q", s.Message)
	}
	if events := b.CauseEvents(nil, s.NonReadyStatus); len(events) != 1 || !strings.HasSuffix(events[0].Note, want) {
		t.Errorf("the first events are %v", events)
	}
	if events := b.CauseEvents(s.NonReadyStatus, s.NonReadyStatus); len(events) > 0 {
		t.Errorf("it is told again: %v", events)
	}
}
