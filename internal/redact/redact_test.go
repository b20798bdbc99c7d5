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
		{redact.Values{`a b/"c"`}, `a+b%2F%22c%22 a%20b%2F%22c%22 a b/\\\"c\\\"`, "(hidden) (hidden) (hidden)"},
		{redact.Values{"hunter2"}, "map[a:[104 117 110 116 101 114 50]] []byte{0x68, 0x75, 0x6e, 0x74, 0x65, 0x72, 0x32}", "map[a:[(hidden)]] (hidden)"},
		{redact.Values{"correct horse"}, "dTpjb3JyZWN0IGhvcnNlQGRi", "dTpj(hidden)QGRi"},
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

func TestNamesHideOnlyWhatIsNotPublic(t *testing.T) {
	values := redact.Values{"1", "true", "grafana", "hunter2"}.InNames("grafana-prod")
	tree := map[string]any{"1": []any{map[string]any{"a-hunter2": "x", "grafana": "y"}}}
	values.HideKeys(tree)
	if got, want := fmt.Sprint(tree), "map[1:[map[a-(hidden):x grafana:y]]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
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
