package status

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

func asJSON(v any) string {
	encoded, _ := json.Marshal(v)
	return string(encoded)
}

func settingsFile(prefix string, lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "%s %d\n", prefix, i+1)
	}
	return text.String()
}

// editedBundle has ConfigMaps whose keys all have the same edit.
func editedBundle(objects, keys int, live, desired string) Bundle {
	b := Bundle{Findings: Findings{}}
	for i := range objects {
		f := Finding{Ref: object.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: fmt.Sprintf("config-%04d", i)}}
		for key := range keys {
			f.Drift.Fields = append(f.Drift.Fields, diff.Field{Path: fmt.Sprint("/data/key", key), Live: asJSON(live), Desired: asJSON(desired), Writer: "kubectl-edit", Time: time.Unix(1e9, 0)})
		}
		b.Findings[f.Ref.ID()] = f
	}
	return b
}

func TestTheBudgetGoesToNamesFirst(t *testing.T) {
	file := settingsFile("line", 200)
	for name, c := range map[string]struct {
		objects, keys        int
		live, desired, shows string
		allObjects, allPaths bool
	}{
		"fifty small drifts":     {50, 3, "edited", "git", "edited", true, true},
		"fifty edited files":     {50, 1, strings.Replace(file, "line 100\n", "edited\n", 1), file, "-edited\n+line 100", true, true},
		"one huge value":         {1, 1, settingsFile("<é>", 30000), file, "", true, true},
		"many rewritten files":   {100, 3, settingsFile("other", 200), file, "", true, true},
		"many small drifts":      {250, 1, strings.Repeat("x", 200), "git", "", true, true},
		"more fields than room":  {20, 200, "edited", "git", "", true, false},
		"more objects than room": {1000, 1, "edited", "git", "", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := editedBundle(c.objects, c.keys, c.live, c.desired).Status()
			if size := len(asJSON(s.ModifiedStatus)); size > modifiedBudget+2 || s.IncompleteState && size < modifiedBudget*9/10-len(s.ModifiedStatus)*30 {
				t.Errorf("the drift takes %d bytes", size)
			}
			if len(s.ModifiedStatus)+s.Omitted.Modified != c.objects || c.allObjects != (s.Omitted.Modified == 0) || s.ResourceCounts.Modified != c.objects {
				t.Errorf("%d objects are listed, and %d left out", len(s.ModifiedStatus), s.Omitted.Modified)
			}
			if s.IncompleteState != (c.shows == "") {
				t.Errorf("incompleteState is %t", s.IncompleteState)
			}
			if more := fmt.Sprintf("and %d more", c.objects-maxMessages); c.objects > maxMessages && !strings.HasSuffix(s.Message, more) {
				t.Errorf("the message is %s", s.Message)
			}
			for _, m := range s.ModifiedStatus {
				if len(m.Fields)+m.MoreFields != c.keys || c.allPaths != (m.MoreFields == 0) && c.allObjects || c.allObjects && len(m.Fields) == 0 {
					t.Fatalf("%s lists %d fields, and leaves out %d", m.Name, len(m.Fields), m.MoreFields)
				}
				for _, f := range m.Fields {
					if !strings.Contains(f.Live+f.Diff, c.shows) || f.Live != asJSON(c.live) && !strings.HasSuffix(f.Live, api.CutMark) {
						t.Fatalf("%s has %+v", m.Name, f)
					}
				}
			}
		})
	}
}

func TestASumCountsTheDriftThatItLeavesOut(t *testing.T) {
	s := editedBundle(5, 7, "edited", settingsFile("line", 200)).Status()
	short := shorten(shorten(api.NonReadyResource{ModifiedStatus: s.ModifiedStatus}))
	m := short.ModifiedStatus[0]
	if len(short.ModifiedStatus)+short.MoreModified != 5 || len(m.Fields)+m.MoreFields != 7 || !strings.HasSuffix(m.Fields[0].Diff, api.CutMark) {
		t.Errorf("got %s", asJSON(short))
	}
}

func TestNoCutOrContextShowsASecret(t *testing.T) {
	const password = "Zq8xK2mP9vLw"
	for _, lines := range []int{0, 6, 99, 9000} {
		file := settingsFile("line", lines) + "password: " + password + "\ncolour: blue\n"
		for _, edit := range [][2]string{{"blue", "red"}, {password, "Zq8xOther"}, {"password: " + password, ""}} {
			b := editedBundle(1, 1, strings.Replace(file, edit[0], edit[1], 1), file)
			for id, f := range b.Findings {
				f.Added = f.Drift
				f.Hidden = []diff.Hiding{{Fields: f.Drift.Fields}}
				b.Findings[id] = f
			}
			b.Sensitive = redact.New(redact.Known{Found: redact.Values{password}})
			if stored := asJSON(b.Status()); strings.Contains(stored, "Zq8x") || !strings.Contains(stored, redact.Hidden) {
				t.Errorf("after %d lines: %s", lines, stored)
			}
		}
	}
}

func TestAHiddenValueThatKeepsChangingIsSampled(t *testing.T) {
	var sampler Sampler
	var last api.BundleDeploymentStatus
	start := time.Unix(1e9, 0)
	look := func(after time.Duration, path, value string) (written bool, due time.Time) {
		s := api.BundleDeploymentStatus{IgnoredStatus: []api.IgnoredStatus{{Fields: []api.FieldStatus{{Path: path, Live: value}}}}}
		due = sampler.Sample(&s, last, start.Add(after))
		written = asJSON(s) != asJSON(last)
		last = s
		return written, due
	}
	writes := 0
	for after := time.Duration(0); after < 3*time.Hour; after += 10 * time.Second {
		if written, _ := look(after, "/a", after.String()); written {
			writes++
		}
	}
	if writes != 8 { // At minutes 0, 1, 3, 7, 15, 31, 63 and 123.
		t.Errorf("three hours cost %d writes", writes)
	}
	_, due := look(3*time.Hour, "/a", "settled")
	if written, _ := look(due.Sub(start), "/a", "settled"); !written || last.IgnoredStatus[0].Fields[0].Live != "settled" {
		t.Error("the last value does not show when it is due")
	}
	if written, _ := look(due.Sub(start)+time.Second, "/b", "settled"); !written {
		t.Error("another field does not show at once")
	}
	sampler = Sampler{}
	if written, due := look(24*time.Hour, "/b", "settled"); written || !due.IsZero() {
		t.Error("a restart writes, or waits to")
	}
}
