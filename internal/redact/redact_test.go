package redact_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/redact"
)

func TestText(t *testing.T) {
	const plain = "web/a.yaml:1: spec.ports[1] must be true in apps/v1 metadata"
	for _, c := range []struct {
		values     redact.Values
		text, want string
	}{
		{redact.Values{"", "1", "true", "web", "data"}, plain, plain},
		{redact.Values{"1"}, "1", "(hidden)"},
		{redact.Values{"1", "true"}, `got "1", 'true', MQ==, pin=1 and n=12`, "got (hidden), (hidden), (hidden), pin=(hidden) and n=12"},
		{redact.Values{"pass"}, "db://me:pass@host needs a password", "db://me:(hidden)@host needs a password"},
		{redact.Values{"hunter2"}, "xhunter2x aHVudGVyMg== aHVudGVyMg", "x(hidden)x (hidden) (hidden)"},
		{redact.Values{`it's "<a>"`}, `it's \"<a>\" it''s "<a>" it's \"\u003ca\u003e\"`, "(hidden) (hidden) (hidden)"},
		{redact.Values{"first line\n  second line\n"}, "near second line", "near (hidden)"},
		{redact.Values{"abcdefgh", "efghijkl", "hidden"}, "<abcdefghijkl>", "<(hidden)>"},
	} {
		if got := c.values.Text(c.text); got != c.want {
			t.Errorf("%q in %q: got %q, want %q", c.values, c.text, got, c.want)
		}
	}
}

func TestValuesAreFoundInTreesAndSecrets(t *testing.T) {
	tree := redact.Of(map[string]any{"a": []any{"text", "", true, int64(7)}, "b": 48151623.0})
	secret := redact.OfSecret(map[string]any{"data": map[string]any{"a": "aHVudGVyMg=="}, "stringData": map[string]any{"b": "YQ=="}})
	got := slices.Sorted(slices.Values(slices.Concat(tree, secret)))
	if want := []string{"4.8151623e+07", "48151623", "7", "YQ==", "hunter2", "text"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestErrorKeepsItsCause(t *testing.T) {
	err := redact.Values{"hunter2"}.Error(fmt.Errorf("hunter2: %w", fs.ErrNotExist))
	if err.Error() != "(hidden): file does not exist" || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestPrintableEscapesWhatATerminalActsOn(t *testing.T) {
	if got, want := redact.Printable("é\x1b[2J\u202e\n"), `é\x1b[2J\u202e`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
