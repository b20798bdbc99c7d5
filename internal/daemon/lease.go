package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// The times of an election. With client-go's usual ones, an API server that is slow for ten seconds
// would end the leader.
const (
	// LeaseDuration is how long a replica must see no renewal before it takes the Lease.
	LeaseDuration = 30 * time.Second
	// RenewDeadline is how long the leader tries to renew before it gives up.
	RenewDeadline = 20 * time.Second
	// RetryPeriod is the time between two renewals.
	RetryPeriod = 4 * time.Second
)

// Lease is one replica's part in an election: the Lease that replicas compete for, and what this one
// knows of it.
type Lease struct {
	// Config must not be behind the Lease's own Fence.
	Config          *rest.Config
	Namespace, Name string

	mu   sync.Mutex
	term term
}

var errLeaseLost = errors.New("the lease was lost, so another replica may be working")

func (l *Lease) checkWrite() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.term.permitsWrite(readClocks()) {
		return &NotLeaderError{Lease: l.Name}
	}
	return nil
}

// Lock returns the lock for an elector that has the times above. The Fence follows what happens to it.
func (l *Lease) Lock(log *slog.Logger) (resourcelock.Interface, error) {
	config := rest.CopyConfig(l.Config)
	config.Timeout = RenewDeadline / 2 // One request that hangs must not cost the Lease.
	config.RateLimiter = nil           // A renewal must not queue behind the work.
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // The UUID alone is enough.
	return observedLock{lease: l, log: log, Interface: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: l.Name}, Client: client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}}, nil
}

// observedLock keeps a Lease's term up to date with the elector's requests.
type observedLock struct {
	resourcelock.Interface
	lease *Lease
	log   *slog.Logger
}

func (o observedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := o.Interface.Get(ctx)
	if apierrors.IsNotFound(err) || err == nil && record.HolderIdentity != o.Identity() {
		o.change(func(t *term) {
			if t.renewed != nil && !t.lost {
				t.lost = true
				o.log.Warn("the lease was lost; this replica writes nothing more, and will exit", "lease", o.lease.Name)
			}
		})
	}
	return record, raw, err
}

func (o observedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return o.write(ctx, record, o.Interface.Create)
}

func (o observedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return o.write(ctx, record, o.Interface.Update)
}

// write leaves a lost Lease alone. client-go would take it back once it is free, and the work would
// go on from what it knew before another replica led.
func (o observedLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	releasing := record.HolderIdentity != o.Identity()
	current := o.change(func(t *term) { t.released = releasing })
	if current.lost {
		return errLeaseLost
	}
	sent := readClocks()
	if err := send(ctx, record); err != nil {
		return err
	}
	o.change(func(t *term) { t.renewed = &sent })
	return nil
}

// change edits the term, and returns the result.
func (o observedLock) change(edit func(*term)) term {
	o.lease.mu.Lock()
	defer o.lease.mu.Unlock()
	edit(&o.lease.term)
	return o.lease.term
}

// hold runs work while it holds the lease, and gives the lease up only after work has returned.
func (l *Lease) hold(ctx context.Context, log *slog.Logger, work func(context.Context) error) error {
	lock, err := l.Lock(log)
	if err != nil {
		return err
	}
	leading := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: LeaseDuration, RenewDeadline: RenewDeadline, RetryPeriod: RetryPeriod, ReleaseOnCancel: true,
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
	case elected := <-leading:
		log.Info("leading", "lease", l.Name)
		ctx, stop := context.WithCancel(context.WithValue(ctx, leaseKey{}, l))
		defer stop()
		defer context.AfterFunc(elected, stop)()
		if err := work(ctx); elected.Err() == nil {
			return err
		}
		return errLeaseLost
	}
}
