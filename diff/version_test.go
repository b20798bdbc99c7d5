package diff

import "testing"

func TestFieldsOfARicherVersionLeaveWithIt(t *testing.T) {
	const plain, annotated = "metadata: {annotations: {a: b}}", "metadata: {annotations: {a: b, autoscaling.alpha.kubernetes.io/metrics: memory}}"
	for name, c := range map[string]struct{ earlier, git, want string }{
		"git had set them":       {"spec: {metrics: []}", plain, plain},
		"somebody else set them": {"spec: {}", plain, annotated},
		"git sets them still":    {"spec: {metrics: []}", annotated, annotated},
	} {
		s := underRules(t, versions{git: parse(t, c.git), live: parse(t, annotated), earlier: []slot{parse(t, c.earlier)}})
		s.ref.APIVersion = "autoscaling/v1"
		if got := s.updated(); !got.equal(parse(t, c.want)) {
			t.Errorf("%s: got %s, want %s", name, encode(got), c.want)
		}
	}
}
