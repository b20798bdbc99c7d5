// Package pretendnode is a simulation of a scheduler and one kubelet, for
// tests and for the demo. It runs no containers and pulls no images: it only
// writes the Pod status that a node would. The real controllers derive the
// status of Deployments, StatefulSets, DaemonSets and Jobs from that.
package pretendnode

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Name is the Node's name, and the field manager of everything it writes.
const Name = "pretend-node"

// Node takes every Pod in the cluster, whatever the Pod asks of a node. A Pod
// that always restarts becomes ready; any other Pod, such as a Job's, succeeds.
// Its methods are safe for concurrent use.
type Node struct {
	client  corev1client.CoreV1Interface
	pods    cache.Store
	queue   workqueue.TypedRateLimitingInterface[string]
	cancel  context.CancelFunc
	running sync.WaitGroup
	faults  sync.Map // image → fault
}

// Start registers the Node and serves Pods until ctx ends or Stop is called.
func Start(ctx context.Context, config *rest.Config) (*Node, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = Name
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if err := register(ctx, client.Nodes()); err != nil {
		return nil, fmt.Errorf("register the pretend node: %w", err)
	}
	n := &Node{client: client, queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[string]())}
	ctx, n.cancel = context.WithCancel(ctx)
	enqueue := func(pod any) { n.queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod)).String()) }
	var informer cache.Controller
	n.pods, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.RESTClient(), "pods", metav1.NamespaceAll, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, pod any) { enqueue(pod) }},
	})
	n.running.Go(func() {
		informer.RunWithContext(ctx)
		n.queue.ShutDown()
	})
	n.running.Go(func() { n.work(ctx) })
	return n, nil
}

// Stop ends the simulation and waits for it. Pods keep their last status.
func (n *Node) Stop() {
	n.cancel()
	n.running.Wait()
}

// FailImage makes every unfinished Pod that names exactly this image fail, now
// and later: it crashes in a loop if it always restarts, and else ends as Failed.
func (n *Node) FailImage(image string) {
	n.faults.Store(image, fault{})
	n.revisit()
}

// CrashImage is FailImage for a container that runs for a while before it exits. Like any without
// a readiness probe, it is ready meanwhile. It is started again after the same time.
func (n *Node) CrashImage(image string, after time.Duration) {
	n.faults.Store(image, fault{runs: after})
	n.revisit()
}

// BreakImage is FailImage for another way to fail.
func (n *Node) BreakImage(image string, how Failure) {
	n.faults.Store(image, fault{how: how})
	n.revisit()
}

// RestoreImage undoes FailImage, CrashImage and BreakImage. Crashing Pods become ready; Failed ones stay so.
func (n *Node) RestoreImage(image string) {
	n.faults.Delete(image)
	n.revisit()
}

func (n *Node) revisit() {
	for _, key := range n.pods.ListKeys() {
		n.queue.Add(key)
	}
}

// register creates a Node without an address, so that nothing tries to reach it.
func register(ctx context.Context, nodes corev1client.NodeInterface) error {
	_, err := nodes.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: Name, Labels: map[string]string{
			"plumbline.dev/simulation": "true", corev1.LabelHostname: Name, corev1.LabelOSStable: "linux",
		}},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "simulation"},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "Simulated"}},
		},
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	// Admission taints every new Node as not ready, which keeps DaemonSets away.
	_, err = nodes.Patch(ctx, Name, types.MergePatchType, []byte(`{"spec":{"taints":null}}`), metav1.PatchOptions{})
	return err
}

func (n *Node) work(ctx context.Context) {
	for {
		key, stopped := n.queue.Get()
		if stopped {
			return
		}
		pod, exists, err := n.pods.GetByKey(key)
		if exists {
			err = n.advance(ctx, pod.(*corev1.Pod))
		}
		if err != nil {
			n.queue.AddRateLimited(key)
		} else {
			n.queue.Forget(key)
		}
		n.queue.Done(key)
	}
}

// faultOf returns nil for a Pod whose images all work.
func (n *Node) faultOf(pod *corev1.Pod) *fault {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if found, ok := n.faults.Load(container.Image); ok {
			broken := found.(fault)
			broken.image = container.Image
			return &broken
		}
	}
	return nil
}

// advance takes a Pod one step along its life. The write brings it back for the next.
func (n *Node) advance(ctx context.Context, pod *corev1.Pod) error {
	pods := n.client.Pods(pod.Namespace)
	broken := n.faultOf(pod)
	switch {
	case pod.DeletionTimestamp != nil:
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	case pod.Spec.NodeName == "" && !broken.preventsScheduling():
		return pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: Name},
		}, metav1.CreateOptions{})
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		return nil
	}
	next := pod.DeepCopy()
	if lasts := setStatus(next, broken, metav1.Now()); lasts > 0 {
		n.queue.AddAfter(cache.MetaObjectToName(pod).String(), lasts)
	}
	if equality.Semantic.DeepEqual(next.Status, pod.Status) {
		return nil
	}
	if event := broken.event(pod); event != nil {
		if _, err := n.client.Events(pod.Namespace).Create(ctx, event, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	_, err := pods.UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}
