package core

import (
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// others stands for every kind that is not listed in waves.
const others = "*"

// waves lists kinds so that each comes after what it needs. The objects of one wave are written in
// parallel. Webhooks and aggregated APIs come last: they break requests until their pods run.
var waves = [][]string{
	{"Namespace"},
	{"CustomResourceDefinition.apiextensions.k8s.io", "PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io",
		"StorageClass.storage.k8s.io", "IngressClass.networking.k8s.io", "NetworkPolicy.networking.k8s.io",
		"ResourceQuota", "LimitRange", "ServiceAccount", "PersistentVolume",
		"ClusterRole.rbac.authorization.k8s.io", "Role.rbac.authorization.k8s.io"},
	{"Secret", "ConfigMap", "PersistentVolumeClaim", "Service",
		"ClusterRoleBinding.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io"},
	{"Pod", "ReplicationController", "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch", "CronJob.batch"},
	{others},
	{"APIService.apiregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io",
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io",
		"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding.admissionregistration.k8s.io"},
}

func waveOf(ref object.Ref) int {
	find := func(kind string) int {
		return slices.IndexFunc(waves, func(kinds []string) bool { return slices.Contains(kinds, kind) })
	}
	if wave := find(ref.GVK().GroupKind().String()); wave >= 0 {
		return wave
	}
	return find(others)
}

// mayServeController reports whether an object could be a part of an operator: its workload, or what that needs.
func mayServeController(ref object.Ref) bool { return waveOf(ref) < waveOf(object.Ref{}) }

// InWaves groups items in the order of writing. Pruning goes the other way.
func InWaves[T any](items []T, ref func(T) object.Ref) [][]T {
	grouped := make([][]T, len(waves))
	for _, item := range items {
		wave := waveOf(ref(item))
		grouped[wave] = append(grouped[wave], item)
	}
	return grouped
}
