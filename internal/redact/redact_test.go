package redact_test

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/Masterminds/sprig/v3"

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
	h := redact.New(redact.Known{Given: redact.Values{"1", "true", "grafana", "hunter2"}, Public: []string{"grafana-prod"}})
	tree := map[string]any{"1": []any{map[string]any{"a-hunter2": "x", "grafana": "y"}}}
	if got, want := fmt.Sprint(h.Tree(tree, redact.Place{})), "map[1:[map[a-(hidden):x grafana:y]]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatTemplatesMakeOfAValueIsHidden(t *testing.T) {
	const password = `Pl7m q"<2x>/9k`
	h := redact.New(redact.Known{Found: redact.Values{password + "\n"}})
	for _, pipeline := range []string{
		"quote", "squote", "toJson", "toRawJson", "toJson | toJson", "b64enc", "b64enc | b64enc", "b32enc", "urlquery", "html", "js",
		"upper", "lower", "trunc 9", "trunc 9 | quote", `printf "%x"`, `printf "u:%s" | b64enc`, `printf "us:%s@db" | b64enc`, `printf "-p%s"`,
	} {
		var out strings.Builder
		err := template.Must(template.New("").Funcs(sprig.TxtFuncMap()).Parse("{{ . | "+pipeline+" }}")).Execute(&out, password)
		if err != nil {
			t.Fatal(err)
		}
		if got := h.Tree(out.String(), redact.Place{}); got != redact.Hidden {
			t.Errorf("%s gives %s", pipeline, got)
		}
	}
}

func TestFoundValues(t *testing.T) {
	long := strings.Repeat("Ab3", redact.LongValue)
	h := redact.New(redact.Known{
		Found: redact.Values{
			"1", "true", "web", "5432", "postgres", "a1b2c3-db", "replicas", "swordfish", "plum-7f3k9q2x", long,
			"enabled: true\npassword: marmalade\n", "mysql://root:open@db/shop", `{"id": "k3y9Zq81xw"}`,
		},
		Public: []string{"a1b2c3"}, Names: []string{"postgres-0", "a1b2c3-db"},
	})
	for _, c := range []struct {
		hide       func(string) string
		text, want string
	}{
		{h.Text, `StatefulSet web/postgres-0: a1b2c3-db has "1", want true; enabled: true`, ""},
		{h.Text, "db://u:swordfish@db", "db://u:(hidden)@db"},
		{h.Text, "marmalade, open, k3y9Zq81xw", "(hidden), (hidden), (hidden)"},
		{h.Text, `invalid: "plum-7f3k…"`, `invalid: "(hidden)…"`},
		{h.Text, "got " + long[:100] + "...", "got (hidden)..."},
		{h.Text, base64.StdEncoding.EncodeToString([]byte(long)), "(hidden)"},
		{h.Name, "/spec/replicas", ""},
		{h.Name, "app-plum-7f3k9q2x", "app-(hidden)"},
		{h.JSON, `{"replicas":1,"port":5432,"on":true,"big":12345678901234567890}`, ""},
		{h.JSON, `{"a":[1e3,"x swordfish"],"plum-7f3k9q2x":"<"}`, `{"(hidden)":"<","a":[1e3,"(hidden)"]}`},
		{h.With(redact.Values{"hidden", "by-hand-9x7"}).Text, "(hidden) by-hand-9x7 swordfish", "(hidden) (hidden) (hidden)"},
	} {
		if got, want := c.hide(c.text), cmp.Or(c.want, c.text); got != want {
			t.Errorf("got %.200s, want %.200s", got, want)
		}
	}
}

func TestASecretShowsOnlyItsKeys(t *testing.T) {
	var none *redact.Hider
	secret := map[string]any{"type": "Opaque", "data": map[string]any{"a": "1"}, "metadata": map[string]any{"name": "s", "annotations": map[string]any{"b": "2"}}}
	got := fmt.Sprint(none.Tree(secret, redact.Place{InSecret: true}))
	if want := "map[data:map[a:(hidden)] metadata:map[annotations:map[b:(hidden)] name:s] type:Opaque]"; got != want {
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

func TestAPasswordThatReadsLikeANameIsHiddenInNames(t *testing.T) {
	found := redact.OfSecret(map[string]any{"stringData": map[string]any{"db-password": "orchard-lantern", "host": "shop-postgres", "token": "Ab/c9~Xy"}})
	h := redact.New(redact.Known{Found: found, Names: []string{"app-orchard-lantern", "shop-postgres"}})
	if got, want := h.Name("app-orchard-lantern shop-postgres /data/Ab~1c9~0Xy"), "app-(hidden) shop-postgres /data/(hidden)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestALiveValueIsHiddenWhereASecretBelongs(t *testing.T) {
	h := redact.New(redact.Known{Found: redact.Values{"hunter2"}})
	for _, c := range []struct{ live, desired, wantLive, wantDesired string }{
		{`"unknown"`, `"u:hunter2"`, `"(hidden)"`, `"(hidden)"`},
		{`["a","b"]`, `["a","hunter2"]`, `"(hidden)"`, `["a","(hidden)"]`},
		{``, `"hunter2"`, ``, `"(hidden)"`},
		{`"hunter2"`, `"plain"`, `"(hidden)"`, `"plain"`},
		{`1`, ``, `1`, ``},
	} {
		if live, desired := h.Difference(c.live, c.desired); live != c.wantLive || desired != c.wantDesired {
			t.Errorf("%s and %s give %s and %s", c.live, c.desired, live, desired)
		}
	}
}
