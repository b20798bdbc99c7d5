package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Lease names the Lease that replicas compete for.
type Lease struct {
	Config          *rest.Config
	Namespace, Name string
}

var errLeaseLost = errors.New("the lease was lost, so another replica may be working")

// hold runs work while it holds the lease, and gives the lease up only after work has returned.
func (l *Lease) hold(ctx context.Context, log *slog.Logger, work func(context.Context) error) error {
	config := rest.CopyConfig(l.Config)
	config.Timeout, config.RateLimiter = 5*time.Second, nil // A renewal must not queue behind the work.
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // The UUID alone is enough.
	leading := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: l.Name}, Client: client,
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
		},
		LeaseDuration: 30 * time.Second, RenewDeadline: 20 * time.Second, RetryPeriod: 4 * time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(ctx context.Context) { leading <- ctx }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		elector.Run(election)
	}()
	defer func() {
		resign()
		<-resigned
	}()

	log.Info("waiting for the lease", "lease", l.Name)
	select {
	case <-ctx.Done():
		return nil
	case term := <-leading:
		log.Info("leading", "lease", l.Name)
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(term, stop)()
		if err := work(ctx); term.Err() == nil {
			return err
		}
		return errLeaseLost
	}
}
