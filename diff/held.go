package diff

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// A dry run of a create meets the object that it is to replace. That holds node ports, addresses and
// a share of each quota, all of which its deletion frees.

var serviceKind = schema.GroupKind{Kind: "Service"}

// Quotas returns the ResourceQuotas of a namespace.
type Quotas func(ctx context.Context, namespace string) ([]object.Object, error)

// checkReplacement returns nil if the server would create git's object once the live one is gone.
// objection is what it said to the update.
func (c *Comparer) checkReplacement(ctx context.Context, s *subject, objection error) error {
	write := c.write(s, object.Create, s.sent, false)
	if s.ref.Is(serviceKind) {
		dropHeldAllocations(some(write.Object.Object).field("spec"), s.live.field("spec"), kube.Causes(objection))
	}
	_, err := c.Server.DryRun(ctx, write)
	switch {
	case apierrors.IsAlreadyExists(err):
		return nil
	case exceedsQuota(err) && c.Quotas != nil:
		quotas, unlisted := c.Quotas(ctx, s.ref.Namespace)
		if unlisted == nil && fitInPlaceOf(quotas, &object.Object{Object: s.sent.fields()}, s.liveObject) {
			return nil
		}
	}
	return cmp.Or(err, errStale) // Without an error, the live object is gone.
}

// dropHeldAllocations removes from a Service's spec the ports and addresses that the live one holds,
// so that the server picks others for the dry run. A value that is wrong for another reason stays.
func dropHeldAllocations(spec, live slot, invalid []metav1.StatusCause) {
	drop := func(from slot, name string) {
		if !slices.ContainsFunc(invalid, func(cause metav1.StatusCause) bool { return strings.Contains(cause.Field, "."+name) }) {
			delete(from.fields(), name)
		}
	}
	held := []slot{live.field("healthCheckNodePort")}
	for _, port := range live.field("ports").list() {
		held = append(held, some(port).field("nodePort"))
	}
	serviceType := spec.field("type").value
	if serviceType == "NodePort" || serviceType == "LoadBalancer" {
		users := map[string]slot{} // Only entries with the same port may share a node port.
		for _, entry := range spec.field("ports").list() {
			port, nodePort := some(entry).field("port"), some(entry).field("nodePort")
			if user, taken := users[encode(nodePort)]; slices.ContainsFunc(held, nodePort.equal) && (!taken || user.equal(port)) {
				users[encode(nodePort)] = port
				drop(some(entry), "nodePort")
			}
		}
		check := spec.field("healthCheckNodePort")
		_, taken := users[encode(check)]
		if serviceType == "LoadBalancer" && spec.field("externalTrafficPolicy").value == "Local" && !taken && slices.ContainsFunc(held, check.equal) {
			drop(spec, "healthCheckNodePort")
		}
	}
	addresses := slices.DeleteFunc(append(slices.Clone(spec.field("clusterIPs").list()), spec.field("clusterIP").value), func(a any) bool { return a == nil })
	foreign := slices.ContainsFunc(addresses, func(a any) bool {
		return a == corev1.ClusterIPNone || !slices.ContainsFunc(live.field("clusterIPs").list(), func(b any) bool { return equal(a, b) })
	})
	if serviceType != "ExternalName" && !foreign && spec.field("clusterIP").present {
		drop(spec, "clusterIP")
		drop(spec, "clusterIPs")
	}
}

// exceedsQuota reports whether a quota has refused a create. Quotas are asked last, so validation and
// every other part of admission have accepted it. Only the words tell this refusal from a policy's
// (k8s.io/apiserver/pkg/admission/plugin/resourcequota). If they change, the object is not recreated.
func exceedsQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), " is forbidden: exceeded quota: ")
}

// fitInPlaceOf reports whether every quota has room for desired once live is gone. In doubt it says no.
func fitInPlaceOf(quotas []object.Object, desired, live *object.Object) bool {
	class := object.Text(live.Object, "spec", "storageClassName")
	needed, err := usageOf(desired, class)
	if err != nil {
		return false
	}
	freed, err := usageOf(live, class)
	if err != nil {
		return false
	}
	for name, amount := range freed {
		if _, stated := needed[name]; !stated && object.RefOf(live).Is(object.Pod) {
			needed[name] = amount // It is a LimitRange's default.
		}
	}
	if phase := object.Text(live.Object, "status", "phase"); phase == "Succeeded" || phase == "Failed" {
		freed = nil // A Pod that has ended counts only as an object.
	}
	for i := range quotas {
		quota, err := kube.Decode[corev1.ResourceQuota](&quotas[i])
		if err != nil {
			return false
		}
		scoped := len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil
		for name, hard := range quota.Status.Hard {
			total := quota.Status.Used[name].DeepCopy()
			total.Add(needed[name])
			if !scoped { // The old object may be outside a scope that the new one is in.
				total.Sub(freed[name])
			}
			if total.Cmp(hard) > 0 {
				return false
			}
		}
	}
	return len(quotas) > 0
}

// usageOf returns what a Pod, a claim or a Service takes of a quota, besides being one object.
// class stands in for a claim's storage class if it names none.
func usageOf(obj *object.Object, class string) (corev1.ResourceList, error) {
	usage, one := corev1.ResourceList{}, resource.MustParse("1")
	decode := func(spec any) error {
		return runtime.DefaultUnstructuredConverter.FromUnstructured(some(obj.Object).field("spec").fields(), spec)
	}
	switch ref := object.RefOf(obj); {
	case ref.Is(serviceKind):
		var spec corev1.ServiceSpec
		err := decode(&spec)
		balanced := spec.Type == corev1.ServiceTypeLoadBalancer
		if balanced {
			usage[corev1.ResourceServicesLoadBalancers] = one
		}
		allocates := spec.Type == corev1.ServiceTypeNodePort || balanced && (spec.AllocateLoadBalancerNodePorts == nil || *spec.AllocateLoadBalancerNodePorts)
		for _, port := range spec.Ports {
			if allocates || port.NodePort != 0 {
				add(usage, corev1.ResourceServicesNodePorts, one)
			}
		}
		return usage, err
	case ref.Is(object.Claim):
		spec := corev1.PersistentVolumeClaimSpec{StorageClassName: &class}
		err := decode(&spec)
		if spec.StorageClassName != nil {
			class = *spec.StorageClassName
		}
		prefix := corev1.ResourceName(class + ".storageclass.storage.k8s.io/")
		usage[corev1.ResourceRequestsStorage] = *spec.Resources.Requests.Storage()
		usage[prefix+corev1.ResourceRequestsStorage] = *spec.Resources.Requests.Storage()
		usage[prefix+corev1.ResourcePersistentVolumeClaims] = one
		return usage, err
	case ref.Is(object.Pod):
		var spec corev1.PodSpec
		err := decode(&spec)
		usage[corev1.ResourcePods] = one
		addContainers(usage, spec)
		return usage, err
	}
	return usage, nil
}

// addContainers adds up a Pod's containers. An init container that ends before the others start counts only if it needs more.
func addContainers(usage corev1.ResourceList, spec corev1.PodSpec) {
	peak := corev1.ResourceList{}
	for i, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		own := corev1.ResourceList{}
		for name, amount := range c.Resources.Limits { // A request defaults to the limit.
			own["limits."+name], own["requests."+name], own[name] = amount, amount, amount
		}
		for name, amount := range c.Resources.Requests {
			own["requests."+name], own[name] = amount, amount
		}
		for name, amount := range own {
			if i >= len(spec.InitContainers) || c.RestartPolicy != nil {
				add(usage, name, amount)
			} else if amount.Cmp(peak[name]) > 0 {
				peak[name] = amount
			}
		}
	}
	for name, amount := range peak {
		if amount.Cmp(usage[name]) > 0 {
			usage[name] = amount
		}
	}
}

func add(usage corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	sum := usage[name].DeepCopy()
	sum.Add(amount)
	usage[name] = sum
}
