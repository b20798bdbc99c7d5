package record

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline-gitops/plumbline/internal/kube"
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
	r, err := gzip.NewReader(bytes.NewReader(head.Data["record"]))
	must(t, err)
	text, err = io.ReadAll(r)
	must(t, err)
	return head, text
}

func TestFormat1Opens(t *testing.T) {
	head, text := stored(t)
	loaded := assemble(nil, kube.Owner{Namespace: head.Namespace, Repo: "shop", Bundle: "shop"}, map[string]*corev1.Secret{head.Name: head})
	must(t, loaded.Err)
	if !loaded.File.Stored() || head.Labels[repoLabel] != "shop" || head.Annotations[bundleAnnotation] != "shop" {
		t.Fatal("the record is no longer found by its name, label and annotation")
	}
	r := loaded.Record
	web := r.Inventory[kube.ID{Group: "apps", Kind: "Deployment", Namespace: head.Namespace, Name: "web"}]
	if web.UID == "" || web.Retired || len(web.Uses) != 1 || !r.Inventory[kube.NamespaceRef("kept").ID()].Retired || !r.Options.KeepResources {
		t.Errorf("the record reads as %+v", r)
	}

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
	for _, seed := range [][]byte{head.Data["record"], head.Data["record"][:100], text, []byte("null"), []byte(`{"inventory":null}`), []byte(`{"inventory":[{"applied":1}]}`)} {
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
