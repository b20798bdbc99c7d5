// Package bytesize spells numbers of bytes as Kubernetes does, in flags and in messages.
package bytesize

import (
	"errors"

	"k8s.io/apimachinery/pkg/api/resource"
)

// String gives a size such as "64Mi", which Parse reads back.
func String(n int64) string { return resource.NewQuantity(n, resource.BinarySI).String() }

// Parse reads a positive, whole number of bytes, with a suffix such as Ki, Mi, Gi, k, M or G.
func Parse(text string) (int64, error) {
	const most = 1 << 50
	q, err := resource.ParseQuantity(text)
	if err != nil || q.CmpInt64(1) < 0 || q.CmpInt64(most) > 0 || q.CmpInt64(q.Value()) != 0 {
		return 0, errors.New("want a positive size, such as 512Ki, 64Mi or 1Gi")
	}
	return q.Value(), nil
}
