//go:build upgrade

package upgrade

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`([^`]+)`")
)

// explainedNames returns what stands in backticks in those unreleased entries that have an upgrade step.
func explainedNames(changelog string) []string {
	_, unreleased, _ := strings.Cut(fencedBlock.ReplaceAllString(changelog, ""), "\n## Unreleased\n")
	unreleased, _, _ = strings.Cut("\n"+unreleased, "\n## ")
	var explained []string
	for _, entry := range strings.Split(unreleased, "\n### ")[1:] {
		if !strings.Contains(entry, "\n\n**Upgrade:**") {
			continue
		}
		for _, match := range codeSpan.FindAllStringSubmatch(entry, -1) {
			explained = append(explained, strings.Join(strings.Fields(match[1]), " "))
		}
	}
	return explained
}

// covers reports whether a name is among the explained ones. It must be spelled in full: entries
// quote many short words, and `name` must not excuse the loss of every field that is called so.
func covers(explained []string, text string) bool {
	return slices.Contains(explained, text) || slices.Contains(explained, strings.TrimPrefix(text, "plumbline "))
}

func TestOnlyUnreleasedUpgradeStepsCoverNames(t *testing.T) {
	explained := explainedNames(strings.ReplaceAll(`# Changelog

## Unreleased

About '--preamble'.

### '--heading' is gone

So are 'ingress.host', 'paused' and 'cluster
add'.

'''sh
## A comment with '--fenced'
'''

**Upgrade:** Use '--step'.

### No step

'--stepless' is gone, and **Upgrade:** starts no paragraph.

## 0.1.0

### Old

'--old' is gone.

**Upgrade:** None.
`, "'", "`"))
	for text, want := range map[string]bool{
		"--heading": true, "--step": true, "ingress.host": true, "paused": true, "plumbline cluster add": true,
		"--preamble": false, "--fenced": false, "--stepless": false, "--old": false,
		"--head": false, "ingress": false, "hub.host": false, "spec.paused": false, "plumbline cluster": false,
	} {
		if got := covers(explained, text); got != want {
			t.Errorf("%s: covered is %v, want %v", text, got, want)
		}
	}
}

func TestPartsOfRemovedNamesAreNotListed(t *testing.T) {
	ingress, host, image, tag := name{text: "ingress"}, name{text: "ingress.host"}, name{text: "image"}, name{text: "image.tag"}
	before := names{ingress: {}, host: ingress, image: {}, tag: image}
	if got, want := before.goneFrom(names{image: {}}), []name{tag, ingress}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
