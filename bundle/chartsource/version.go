package chartsource

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// isExact reports whether version names one release. 1.2 does not: it is the range 1.2.x.
func isExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil
}

// chooseVersion returns the position of the version spelled as wanted, or else of the highest in
// that range. An empty range takes any version but a prerelease.
func chooseVersion(versions []string, wanted string) (int, error) {
	if i := slices.Index(versions, wanted); i >= 0 && wanted != "" {
		return i, nil
	}
	constraint, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	if err != nil {
		return 0, fmt.Errorf("%w: %q is neither a version nor a range; write one such as 1.2.3 or ^1.2", ErrInvalid, wanted)
	}
	var known []*semver.Version
	for _, text := range versions {
		if version, err := semver.NewVersion(text); err == nil {
			known = append(known, version)
		}
	}
	// Builds of one version rank equal, so their names decide, whatever the server's order.
	slices.SortFunc(known, func(a, b *semver.Version) int {
		return cmp.Or(b.Compare(a), cmp.Compare(b.Original(), a.Original()))
	})
	_, build, _ := strings.Cut(wanted, "+")
	var newest []string
	for _, version := range known {
		otherBuild := build != "" && isExact(wanted) && version.Metadata() != build
		if constraint.Check(version) && !otherBuild {
			return slices.Index(versions, version.Original()), nil
		}
		if len(newest) < 5 {
			newest = append(newest, version.Original())
		}
	}
	return 0, fmt.Errorf("%w: no version matches %q; the newest are [%s]", ErrNotFound, cmp.Or(wanted, "*"), strings.Join(newest, ", "))
}
