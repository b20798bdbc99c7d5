package record

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stored returns a head that an agent wrote in format 1, and the JSON in it. Clusters hold such
// records, so the file is never regenerated: a new format gets a new one.
func stored(t testing.TB) (head *corev1.Secret, text []byte) {
	t.Helper()
	file, err := os.ReadFile("testdata/format-1.json")
	must(t, err)
	must(t, json.Unmarshal(file, &head))
	return head, gunzip(t, head.Data["record"])
}

func gunzip(t testing.TB, packed []byte) []byte {
	t.Helper()
	r, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	text, err := io.ReadAll(r)
	must(t, err)
	return text
}

func TestFormat1Opens(t *testing.T) {
	head, text := stored(t)
	loaded := assemble(nil, object.Owner{Namespace: head.Namespace, Repo: "shop", Bundle: "shop"}, map[string]*corev1.Secret{head.Name: head})
	must(t, loaded.Err)
	if !loaded.File.Stored() || head.Labels[repoLabel] != "shop" || head.Annotations[bundleAnnotation] != "shop" {
		t.Fatal("the record is no longer found by its name, label and annotation")
	}
	r := loaded.Record
	web := r.Inventory[object.ID{Group: "apps", Kind: "Deployment", Namespace: head.Namespace, Name: "web"}]
	if web.UID == "" || web.Retired || len(web.Uses) != 1 || !r.Inventory[object.NamespaceRef("kept").ID()].Retired || !r.Options.KeepResources {
		t.Errorf("the record reads as %+v", r)
	}

	wantSavedAs(t, r, text)
}

// split returns a format 1 record in three small parts, head first, and the JSON in it. Its values
// are made up, so that every field has one. A new field is added to it, and none is ever changed.
func split(t testing.TB) (secrets []corev1.Secret, text []byte) {
	t.Helper()
	file, err := os.ReadFile("testdata/format-1-split.json")
	must(t, err)
	var list corev1.SecretList
	must(t, json.Unmarshal(file, &list))
	var packed []byte
	for _, secret := range list.Items {
		packed = append(packed, secret.Data["record"]...)
	}
	return list.Items, gunzip(t, packed)
}

func open(secrets ...corev1.Secret) Loaded {
	byName := map[string]*corev1.Secret{}
	for _, secret := range secrets {
		byName[secret.Name] = &secret
	}
	return assemble(nil, object.Owner{Namespace: "plumbline-system", Repo: "shop", Bundle: "shop"}, byName)
}

func TestSplitFormat1OpensWithEveryField(t *testing.T) {
	secrets, text := split(t)
	loaded := open(secrets...)
	must(t, loaded.Err)
	if loaded.File.Untidy() {
		t.Error("a part is taken for a stray one")
	}
	wantSavedAs(t, loaded.Record, text)

	set := map[string]bool{}
	noteFields(reflect.ValueOf(loaded.Record), set)
	for field, isSet := range set {
		if !isSet {
			t.Errorf("the fixture has no value for %s, so nothing would notice if it were renamed", field)
		}
	}
	if !set["record.HookRun.Outcome"] {
		t.Errorf("only %v were looked at", set)
	}

	for i := 1; i < len(secrets); i++ {
		if err := open(slices.Delete(slices.Clone(secrets), i, i+1)...).Err; !errors.As(err, new(*DamagedError)) {
			t.Errorf("without part %d, opening gives %v", i, err)
		}
	}
}

// noteFields notes for each field of each type in v whether it has a value anywhere.
func noteFields(v reflect.Value, set map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), set)
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			noteFields(item, set)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				name := v.Type().String() + "." + field.Name
				set[name] = set[name] || !value.IsZero()
				noteFields(value, set)
			}
		}
	}
}

func wantSavedAs(t *testing.T, r *Record, text []byte) {
	t.Helper()
	_, again, err := fingerprint(r)
	must(t, err)
	var before, after any
	must(t, json.Unmarshal(text, &before))
	must(t, json.Unmarshal(again, &after))
	wantKept(t, "", before, after)
}

// wantKept allows new fields, and nothing else to differ.
func wantKept(t *testing.T, path string, before, after any) {
	t.Helper()
	switch before := before.(type) {
	case map[string]any:
		after, _ := after.(map[string]any)
		for key, value := range before {
			wantKept(t, path+"/"+key, value, after[key])
		}
	case []any:
		after, _ := after.([]any)
		if len(after) != len(before) {
			t.Fatalf("%s had %d entries, and has %d", path, len(before), len(after))
		}
		for i := range before {
			wantKept(t, path+"/*", before[i], after[i])
		}
	default:
		if before != after {
			t.Errorf("%s was %v, and is %v", path, before, after)
		}
	}
}

// FuzzUnpack tries each input as the stored bytes, and as the JSON inside them. What opens must
// be usable, and the same after it is saved and opened again.
func FuzzUnpack(f *testing.F) {
	head, text := stored(f)
	_, full := split(f)
	for _, seed := range [][]byte{head.Data["record"], head.Data["record"][:100], text, full, []byte("null"), []byte(`{"inventory":null}`), []byte(`{"inventory":[{"applied":1}]}`)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		wrapped, err := pack(data)
		must(t, err)
		for _, packed := range [][]byte{data, wrapped} {
			r, err := unpack(packed)
			if errors.As(err, new(*DamagedError)) {
				continue
			}
			must(t, err)
			if r.Inventory == nil {
				t.Fatal("the record has no inventory to add to")
			}
			digest, text, err := fingerprint(r)
			must(t, err)
			packed, err = pack(text)
			must(t, err)
			r, err = unpack(packed)
			must(t, err)
			if again, _, err := fingerprint(r); err != nil || again != digest {
				t.Fatalf("%s changes when it is saved and opened: %v", text, err)
			}
		}
	})
}

// FuzzOpen changes the keys of a split record's head. What opens is the very record that was stored.
func FuzzOpen(f *testing.F) {
	secrets, _ := split(f)
	want := open(secrets...).File.saved
	data := secrets[0].Data
	f.Add(data["format"], data["parts"], data["record"])
	f.Add([]byte("2"), []byte(secrets[0].Name), []byte{})
	f.Add([]byte("0"), data["parts"], data["record"])
	for _, foreign := range []string{"null", `{"bundle":"other"}`} {
		packed, err := pack([]byte(foreign))
		must(f, err)
		f.Add(data["format"], []byte{}, packed)
	}
	f.Fuzz(func(t *testing.T, format, parts, packed []byte) {
		changed := slices.Clone(secrets)
		changed[0].Data = map[string][]byte{"format": format, "parts": parts, "record": packed}
		switch loaded := open(changed...); {
		case loaded.Err == nil && loaded.File.saved != want:
			t.Fatalf("it opens as %+v", loaded.Record)
		case loaded.Err == nil:
		case !errors.As(loaded.Err, new(*DamagedError)) && !errors.As(loaded.Err, new(*NewerError)):
			t.Fatal(loaded.Err)
		case !loaded.Record.Empty():
			t.Fatal("an unreadable record holds something")
		}
	})
}
