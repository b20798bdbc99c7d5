package helm

import (
	"context"
	"fmt"
	"math"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

const (
	maxSteps  = 1_000_000
	maxRepeat = 16 << 20
)

// BoundedFuncs returns replacements for the Sprig functions that turn a small number into a large
// result. They refuse absurd sizes, and stop a template whose time is up.
func BoundedFuncs(ctx context.Context) template.FuncMap {
	original := sprig.TxtFuncMap()
	untilStep := func(start, stop, step int) ([]int, error) {
		if step != 0 && math.Abs((float64(stop)-float64(start))/float64(step)) > maxSteps {
			return nil, fmt.Errorf("the list would have more than %d entries", maxSteps)
		}
		return original["untilStep"].(func(int, int, int) []int)(start, stop, step), ctx.Err()
	}
	return template.FuncMap{
		"untilStep": untilStep,
		"until": func(count int) ([]int, error) {
			if count < 0 {
				return untilStep(0, count, -1)
			}
			return untilStep(0, count, 1)
		},
		"repeat": func(count int, text string) (string, error) {
			if count < 0 || len(text) > 0 && count > maxRepeat/len(text) {
				return "", fmt.Errorf("the count is negative, or the text would be longer than %d MiB", maxRepeat>>20)
			}
			return strings.Repeat(text, count), ctx.Err()
		},
	}
}
