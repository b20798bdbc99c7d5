package helm

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

const (
	maxSteps  = 1_000_000
	maxRepeat = 16 << 20
)

// BoundedFuncs replaces the Sprig functions that most often turn a wrong number into a large
// result. They fail at once and with the template's line, which the limit on memory cannot give.
var BoundedFuncs = template.FuncMap{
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
		return strings.Repeat(text, count), nil
	},
}

var sprigUntilStep = sync.OnceValue(func() any { return sprig.TxtFuncMap()["untilStep"] })

func untilStep(start, stop, step int) ([]int, error) {
	if step != 0 && math.Abs((float64(stop)-float64(start))/float64(step)) > maxSteps {
		return nil, fmt.Errorf("the list would have more than %d entries", maxSteps)
	}
	return sprigUntilStep().(func(int, int, int) []int)(start, stop, step), nil
}
