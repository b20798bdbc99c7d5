// Package bytesize spells numbers of bytes as Kubernetes does, in flags and in messages.
package bytesize

import (
	"errors"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// String gives a size such as "64Mi", which Parse reads back.
func String(n int64) string { return resource.NewQuantity(n, resource.BinarySI).String() }

// spelling leaves out exponents, and the suffix m, which is a thousandth and not what anyone means.
var spelling = regexp.MustCompile(`^[0-9.]+([KMGTP]i|[kMGTP])?$`)

// Parse reads a positive, whole number of bytes, with a suffix such as Ki, Mi, Gi, k, M or G.
func Parse(text string) (int64, error) {
	const most = 1 << 50
	if spelling.MatchString(text) {
		if q, err := resource.ParseQuantity(text); err == nil && q.CmpInt64(1) >= 0 && q.CmpInt64(most) <= 0 && q.CmpInt64(q.Value()) == 0 {
			return q.Value(), nil
		}
	}
	return 0, errors.New("want a positive size, such as 512Ki, 64Mi or 1Gi")
}
