package proxy_test

import (
	"context"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	clientv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// The fault tests prove nothing unless the faults really happen.
func TestFaultsReachTheClient(t *testing.T) {
	cluster := harness.StartCluster(t, controlplane.Options{})
	p := proxy.Start(t, cluster.Config(controlplane.Agent))
	config, err := clientcmd.BuildConfigFromFlags("", p.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	config.QPS, config.ContentType = -1, "application/json"
	maps := clientv1.NewForConfigOrDie(config).ConfigMaps("kube-public")
	create := func(ctx context.Context, name string) error {
		_, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		return err
	}

	for _, c := range []struct {
		name   string
		decide func(call *proxy.Call, giveUp func())
		stored bool
	}{
		{"refused", func(call *proxy.Call, _ func()) { call.Refuse(http.StatusForbidden, "no") }, false},
		{"cut", func(call *proxy.Call, _ func()) { call.Cut() }, false},
		{"hung", func(call *proxy.Call, giveUp func()) { giveUp(); call.Hang(nil) }, false},
		{"unanswered", func(call *proxy.Call, _ func()) { call.Forward(); call.Cut() }, true},
	} {
		ctx, giveUp := context.WithCancel(t.Context())
		p.Intercept(func(call *proxy.Call) {
			if call.Writes() && call.String() == "create configmaps kube-public/"+c.name {
				c.decide(call, giveUp)
			}
		})
		if err := create(ctx, c.name); err == nil {
			t.Errorf("%s: the client saw no error", c.name)
		}
		giveUp()
		p.Settle()
		if _, err := maps.Get(t.Context(), c.name, metav1.GetOptions{}); (err == nil) != c.stored {
			t.Errorf("%s: reading it back gives %v", c.name, err)
		}
	}

	open := func(name string) <-chan watch.Event {
		w, err := maps.Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(w.Stop)
		return w.ResultChan()
	}
	stalled := open("new")
	if n := p.StallWatches(nil); n != 1 {
		t.Fatalf("stalled %d watches", n)
	}
	flowing := open("new")
	if err := create(t.Context(), "new"); err != nil {
		t.Fatal(err)
	}
	if event := <-flowing; event.Type != watch.Added {
		t.Errorf("a sound watch gives %v", event)
	}
	p.ExpireWatches(nil)
	if event := <-stalled; !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("a stalled and then expired watch gives %v", event)
	}
	dropped := open("absent")
	if n := p.DropWatches(nil); n != 1 {
		t.Errorf("dropped %d watches", n)
	}
	if event, more := <-dropped; more && event.Type != watch.Error {
		t.Errorf("a dropped watch gives %v", event)
	}

	config.Impersonate.UserName = "nobody"
	if _, err := clientv1.NewForConfigOrDie(config).Secrets("default").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("an impersonated user without rights gets %v", err)
	}
}
