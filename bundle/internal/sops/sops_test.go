package sops

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// testdata/make.sh made these files with the sops program.
func read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func samples(t testing.TB) (names []string) {
	t.Helper()
	entries, err := os.ReadDir("testdata/encrypted")
	if err != nil || len(entries) == 0 {
		t.Fatal("no samples: ", err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// keysOf takes the letters that name the keys.
func keysOf(t testing.TB, letters string) func() (Keys, error) {
	t.Helper()
	data := map[string][]byte{}
	for _, letter := range letters {
		name := string(letter) + ".agekey"
		data[name] = read(t, "keys/"+name)
	}
	keys, err := ParseKeys("Secret keys", data)
	return func() (Keys, error) { return keys, err }
}

var errNotEncrypted = errors.New("not taken for an encrypted file")

func decrypt(name string, data []byte, keys func() (Keys, error)) (Plain, error) {
	f, err := Parse(name, data, yamlfile.Limits{})
	if err != nil {
		return Plain{}, err
	}
	if f == nil {
		return Plain{}, errNotEncrypted
	}
	f.KeepLines = true
	return f.Decrypt(keys)
}

func meaning(t *testing.T, text []byte) (values []any) {
	t.Helper()
	documents, err := yamlfile.Parse("plain", text)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	for _, document := range documents {
		value, err := document.Value()
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
	return values
}

func TestEachFileDecryptsAsWithSops(t *testing.T) {
	for _, name := range samples(t) {
		t.Run(name, func(t *testing.T) {
			plain, err := decrypt(name, read(t, "encrypted/"+name), keysOf(t, "abc"))
			if err != nil {
				t.Fatal(err)
			}
			want := read(t, "decrypted/"+name)
			same := bytes.Equal(plain.Text, want)
			if strings.HasPrefix(name, "secret") { // Objects are written with one line for each value.
				same = reflect.DeepEqual(meaning(t, plain.Text), meaning(t, want))
			}
			if !same {
				t.Errorf("got\n%s\nwant\n%s", plain.Text, want)
			}
		})
	}
}

func TestAFileAsEditorsSaveItDecryptsAlike(t *testing.T) {
	for _, name := range []string{"types.yaml", "secret.yaml", "types.json", "app.env", "app.ini", "blob.bin"} {
		data := read(t, "encrypted/"+name)
		want, _ := decrypt(name, data, keysOf(t, "a"))
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data)
		for variant, saved := range map[string][]byte{
			"BOM": append([]byte("\ufeff"), data...), "CRLF": bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")),
			"CR": bytes.ReplaceAll(data, []byte("\n"), []byte("\r")), "mixed line ends": bytes.ReplaceAll(data, []byte("]\n"), []byte("]\r\n")),
			"UTF-16": wide, "no last line break": bytes.TrimRight(data, "\n"),
		} {
			got, err := decrypt(name, saved, keysOf(t, "a"))
			if err != nil || !bytes.Equal(got.Text, want.Text) {
				t.Errorf("%s with %s: %v\n%s", name, variant, err, got.Text)
			}
		}
	}
}

func TestWhatCannotBeDecryptedSaysWhy(t *testing.T) {
	replace := func(pattern, with string) func(string) string {
		return func(text string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, with) }
	}
	for title, c := range map[string]struct {
		file, keys string
		edit       func(string) string
		want       error
		says       string
	}{
		"another key":           {"secret.yaml", "bc", nil, ErrWrongKey, "no key in Secret keys decrypts the file, which is for age1"},
		"too few groups":        {"groups.yaml", "b", nil, ErrWrongKey, "needs keys of 2 groups, and Secret keys has keys of 1"},
		"a lowered threshold":   {"groups.yaml", "b", replace(`threshold: 2`, "threshold: 1"), ErrMAC, "cannot be decrypted"},
		"an edited name":        {"secret.yaml", "a", replace(`name: db`, "name: other"), ErrMAC, "the MAC does not match"},
		"a removed value":       {"secret.yaml", "a", replace(`.*odd: .*\n`, ""), ErrMAC, "the MAC does not match"},
		"a removed document":    {"secret.yaml", "a", replace(`(?s)\n---\n.*`, "\n"), ErrMAC, "the MAC does not match"},
		"a value made plain":    {"secret-mac-only.yaml", "a", replace(`odd: .*`, "odd: mine"), ErrMAC, "the MAC does not match"},
		"a moved value":         {"secret.yaml", "a", replace(`odd:`, "even:"), ErrMAC, "secret.yaml:8: sops: the value of stringData.even"},
		"a cut value":           {"app.env", "a", replace(`(TOKEN=.{30}).*`, "$1"), ErrMAC, "app.env:2: sops: the value of TOKEN"},
		"an added line":         {"app.env", "a", replace(`EMPTY=`, "EMPTY=x"), ErrMAC, "the MAC does not match"},
		"another date":          {"app.ini", "a", replace(`(lastmodified *= )\d+`, "${1}1999"), ErrMAC, "the MAC does not match"},
		"no MAC":                {"secret.yaml", "a", replace(`.* mac: .*\n`, ""), ErrMAC, "lacks a valid mac"},
		"a damaged data key":    {"app.env", "a", replace(`FILE-----\\nYW`, `FILE-----\n!!`), ErrMAC, "the data key for age1"},
		"only PGP":              {"secret.yaml", "a", replace(` age:`, " pgp:"), ErrKeyType, "needs a key of PGP: only age keys are supported; add an age recipient"},
		"KMS in a needed group": {"groups.env", "abc", replace(`([01])__map_age`, "${1}__map_kms"), ErrKeyType, "AWS KMS"},
		"SSH":                   {"secret.yaml", "a", replace(`recipient: .*`, "recipient: ssh-ed25519 AAAA"), ErrKeyType, "SSH"},
	} {
		t.Run(title, func(t *testing.T) {
			text := string(read(t, "encrypted/"+c.file))
			if c.edit != nil {
				text = c.edit(text)
			}
			plain, err := decrypt(c.file, []byte(text), keysOf(t, c.keys))
			if plain.Text != nil || err == nil || !strings.Contains(err.Error(), c.says) || !errors.Is(err, c.want) {
				t.Errorf("got %q, %v", plain.Text, err)
			}
		})
	}
}

func TestABrokenFileIsNotTakenForAPlainOne(t *testing.T) {
	for _, start := range []string{"```json\n", "// a comment\n", "<<<<<<< ours\n"} {
		if _, err := Parse("f.json", append([]byte(start), read(t, "encrypted/types.json")...), yamlfile.Limits{}); err == nil {
			t.Errorf("no error after %q", start)
		}
	}
}

func TestAnyTwoOfThreeGroupsWillDo(t *testing.T) {
	for _, keys := range []string{"ab", "ac", "bc"} {
		if _, err := decrypt("groups.yaml", read(t, "encrypted/groups.yaml"), keysOf(t, keys)); err != nil {
			t.Errorf("%s: %v", keys, err)
		}
	}
}

func TestMACOnlyEncryptedAllowsOtherEdits(t *testing.T) {
	edited := bytes.Replace(read(t, "encrypted/secret-mac-only.yaml"), []byte("name: db"), []byte("name: other"), 1)
	if plain, err := decrypt("s.yaml", edited, keysOf(t, "a")); err != nil || !bytes.Contains(plain.Text, []byte("name: other")) {
		t.Errorf("%v\n%s", err, plain.Text)
	}
}

func TestJoinedFilesKeepTheirLines(t *testing.T) {
	joined := slices.Concat(read(t, "encrypted/secret.yaml"), []byte("---\napiVersion: v1\nkind: Namespace\n---\n"), read(t, "encrypted/secret-for-b.yaml"))
	plain, err := decrypt("s.yaml", joined, keysOf(t, "ab"))
	if err != nil {
		t.Fatal(err)
	}
	lines := func(text []byte) (all []int) {
		documents, _ := yamlfile.Parse("s.yaml", text)
		for _, d := range documents {
			all = append(all, d.Line("kind"), d.Line("stringData", "lines"))
		}
		return all
	}
	if got, want := lines(plain.Text), lines(joined); len(got) != 10 || !slices.Equal(got, want) {
		t.Errorf("got the lines %v, want %v", got, want)
	}
}

func TestTheValuesToHideLeaveOutNames(t *testing.T) {
	plain, err := decrypt("s.yaml", read(t, "encrypted/secret-whole.yaml"), keysOf(t, "a"))
	if want := []string{"correct-horse-7", "a{{ b }}${ c }", "one\ntwo\n", "battery-staple-9"}; err != nil || !slices.Equal(plain.Values, want) {
		t.Errorf("got %q, %v", plain.Values, err)
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	encrypted := string(read(t, "encrypted/secret.yaml"))
	for title, text := range map[string]string{
		"a key named sops":      "sops:\n  version: 3\n",
		"for an operator":       regexp.MustCompile(`kind: \w+`).ReplaceAllString(encrypted, "kind: SopsSecret"),
		"inside a ConfigMap":    "kind: ConfigMap\ndata:\n  file: |\n    " + strings.ReplaceAll(encrypted, "\n", "\n    "),
		"binary, with the mark": "\xff\x00" + envelopeStart,
	} {
		if f, err := Parse("f.yaml", []byte(text), yamlfile.Limits{}); f != nil || err != nil {
			t.Errorf("%s: %v, %v", title, f, err)
		}
	}
}

func TestKeysAsPeopleStoreThem(t *testing.T) {
	a, b := string(read(t, "keys/a.agekey")), string(read(t, "keys/b.agekey"))
	for title, c := range map[string]struct {
		data map[string]string
		keys int
		says string
	}{
		"one entry each":    {map[string]string{"a.agekey": a, "b.agekey": b, "sops.asc": "PGP"}, 2, ""},
		"two in one":        {map[string]string{"keys.txt": a + "\n" + b}, 2, ""},
		"saved on Windows":  {map[string]string{"a.agekey": "\ufeff" + strings.ReplaceAll(a, "\n", " \r\n")}, 1, ""},
		"none":              {map[string]string{"token": "x"}, 0, "Secret keys holds no private age key"},
		"the public key":    {map[string]string{"a.agekey": "age1xyz", "b.agekey": b}, 0, "a.agekey holds no private age key"},
		"one that is short": {map[string]string{"a.agekey": a[:len(a)-5]}, 0, "line 3 of a.agekey is not a valid age key"},
	} {
		data := map[string][]byte{}
		for name, text := range c.data {
			data[name] = []byte(text)
		}
		keys, err := ParseKeys("Secret keys", data)
		if c.says == "" && (err != nil || len(keys.identities) != c.keys) || c.says != "" && (err == nil || !strings.Contains(err.Error(), c.says)) {
			t.Errorf("%s: %d keys, %v", title, len(keys.identities), err)
		}
	}
}

// No file may crash the reader, and no error may quote a value.
func FuzzReader(f *testing.F) {
	for _, name := range samples(f) {
		f.Add(read(f, "encrypted/"+name))
	}
	keys := keysOf(f, "abc")
	secret := regexp.MustCompile(`hunter2|correct-horse|battery-staple|tr0ub4dor|env-t0ken|ini-passw0rd|AGE-SECRET`)
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, _ := Parse("f", data, yamlfile.Limits{}); file != nil {
			_, _ = file.Blank()
		}
		if _, err := decrypt("f", data, keys); err != nil && secret.MatchString(err.Error()) && !secret.Match(data) {
			t.Fatal(err)
		}
	})
}
