package object

import "k8s.io/client-go/kubernetes/scheme"

// IsBuiltInGroup reports whether an API group is one that kube-apiserver itself serves. The name
// does not tell: Gateway API and volume snapshots are custom resources in groups under k8s.io.
func IsBuiltInGroup(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == CRD.Group || group == "apiregistration.k8s.io"
}
