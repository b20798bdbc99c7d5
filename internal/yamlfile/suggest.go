package yamlfile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// meant looks for a known key that is spelled alike, and then for the same key one level down, as "parent.key".
func meant(known map[string]reflect.Type, key string) string {
	names := slices.Sorted(maps.Keys(known))
	if name := Closest(key, names); name != "" {
		return name
	}
	for _, parent := range names {
		t := known[parent]
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct {
			continue
		}
		if name, _ := match(fieldsOf(t), key); name != "" {
			return parent + "." + name
		}
	}
	return ""
}

// suggest returns the next step for an unknown key, or "".
func (c *checker) suggest(known map[string]reflect.Type, key string) string {
	if name := meant(known, key); name != "" {
		return fmt.Sprintf("; did you mean %s?", name)
	}
	if known["matchLabels"] != nil {
		return "; a selector's labels belong under matchLabels"
	}
	if name, _ := match(fieldsOf(c.root), key); name != "" {
		return fmt.Sprintf("; %s belongs at the top level", name)
	}
	return ""
}

// Closest returns the candidate that word is most likely a misspelling of, or "".
func Closest(word string, candidates []string) string {
	best, bound := "", min(len(word)/3, 3)+1
	for _, candidate := range candidates {
		if len(word) > len(candidate)+bound {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d < bound {
			best, bound = candidate, d
		}
	}
	return best
}

// distance counts the insertions, deletions, substitutions and swaps that turn a into b.
func distance(a, b string) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			switch {
			case i == 0 || j == 0:
				cost[i][j] = i + j
			case a[i-1] == b[j-1]:
				cost[i][j] = cost[i-1][j-1]
			default:
				cost[i][j] = 1 + min(cost[i-1][j], cost[i][j-1], cost[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					cost[i][j] = min(cost[i][j], 1+cost[i-2][j-2])
				}
			}
		}
	}
	return cost[len(a)][len(b)]
}
