package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"
)

// leaseServer is a transport that keeps one Lease, and accepts every other request. A real server
// cannot run on synctest's clock.
type leaseServer struct {
	mu      sync.Mutex
	stored  *coordinationv1.Lease
	version int
	// down fails the Lease's requests, and lag delays the answers to them.
	down bool
	lag  time.Duration
}

func (s *leaseServer) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	if strings.Contains(r.URL.Path, "/leases") {
		time.Sleep(s.serve(answer, r))
	}
	return answer.Result(), nil
}

func (s *leaseServer) serve(w http.ResponseWriter, r *http.Request) (lag time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	var sent coordinationv1.Lease
	switch {
	case s.down:
		w.WriteHeader(http.StatusInternalServerError)
	case s.stored == nil && r.Method != http.MethodPost:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodGet:
		_ = json.NewEncoder(w).Encode(s.stored)
	case json.NewDecoder(r.Body).Decode(&sent) != nil:
		w.WriteHeader(http.StatusBadRequest)
	case s.stored != nil && sent.ResourceVersion != s.stored.ResourceVersion:
		w.WriteHeader(http.StatusConflict)
	default:
		s.store(&sent)
		_ = json.NewEncoder(w).Encode(s.stored)
	}
	return s.lag
}

func (s *leaseServer) store(lease *coordinationv1.Lease) {
	s.version++
	lease.ResourceVersion = strconv.Itoa(s.version)
	s.stored = lease
}

func (s *leaseServer) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *leaseServer) handTo(holder string) {
	s.change(func() {
		s.stored.Spec.HolderIdentity = &holder
		s.store(s.stored)
	})
}

func (s *leaseServer) holder() (holder string) {
	s.change(func() { holder = *s.stored.Spec.HolderIdentity })
	return holder
}

// replica is a running Daemon. Its Prepare writes.
type replica struct {
	t *testing.T
	// own is a client that was made before Run, and late one that Work makes once the replica leads.
	own, late http.RoundTripper
	prepared  chan error
	stop      context.CancelFunc
	ended     chan error
}

func startReplica(t *testing.T, server *leaseServer) *replica {
	config := &rest.Config{Host: "http://127.0.0.1", Transport: server}
	config.ContentType = "application/json"
	lease := &Lease{Config: config, Namespace: "system", Name: "test"}
	ctx, stop := context.WithCancel(t.Context())
	r := &replica{t: t, own: lease.Fence(server), prepared: make(chan error, 1), stop: stop, ended: make(chan error, 1)}
	d := Daemon{
		Log: slog.New(slog.DiscardHandler), Metrics: http.NotFoundHandler(), Lease: lease,
		Prepare: func(ctx context.Context) error {
			r.prepared <- send(ctx, r.own, http.MethodPost, "/namespaces")
			return nil
		},
		Work: func(ctx context.Context) error {
			r.late = FenceOf(ctx)(server)
			<-ctx.Done()
			return nil
		},
	}
	go func() {
		r.ended <- d.Run(ctx)
		close(r.ended)
	}()
	t.Cleanup(func() { <-r.ended })
	synctest.Wait()
	return r
}

// wantWrites checks each of the replica's clients. Reads must always pass.
func (r *replica) wantWrites(when string, want bool) {
	r.t.Helper()
	synctest.Wait()
	for _, client := range []http.RoundTripper{r.own, r.late} {
		if client == nil {
			continue
		}
		err := send(r.t.Context(), client, http.MethodPut, "/pods/a")
		if want && err != nil || !want && !refused(err) {
			r.t.Errorf("%s: a write returns %v, want it to be sent: %v", when, err, want)
		}
		if err := send(r.t.Context(), client, http.MethodGet, "/pods/a"); err != nil {
			r.t.Errorf("%s: a read fails: %v", when, err)
		}
	}
}

func TestAStandbyPreparesAndWritesOnceItLeads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leader := startReplica(t, server)
		standby := startReplica(t, server)
		if err := <-standby.prepared; err != nil {
			t.Errorf("the standby cannot prepare: %v", err)
		}
		time.Sleep(2 * LeaseDuration)
		leader.wantWrites("leading", true)
		standby.wantWrites("standing by", false)

		leader.stop()
		leader.wantWrites("after the release", false)
		time.Sleep(3 * RetryPeriod)
		standby.wantWrites("after taking over", true)
	})
}

func TestWritesPauseFromWhenTheLastRenewalWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leader := startReplica(t, server)
		server.change(func() { server.lag = 3 * time.Second })
		time.Sleep(RetryPeriod) // A renewal is sent now, and answered three seconds later.
		synctest.Wait()
		server.change(func() { server.down, server.lag = true, 0 })

		time.Sleep(writeWindow - time.Second)
		leader.wantWrites("within the window", true)
		time.Sleep(time.Second)
		leader.wantWrites("at the end of the window", false)

		server.change(func() { server.down = false })
		time.Sleep(RetryPeriod)
		leader.wantWrites("after the next renewal", true)
	})
}

func TestALostLeaseStaysLost(t *testing.T) {
	for name, lose := range map[string]func(*leaseServer){
		"another replica leads":         func(s *leaseServer) { s.handTo("other") },
		"another replica came and went": func(s *leaseServer) { s.handTo("") },
		"the Lease was deleted":         func(s *leaseServer) { s.change(func() { s.stored = nil }) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &leaseServer{}
				leader := startReplica(t, server)
				lose(server)
				time.Sleep(RetryPeriod)
				leader.wantWrites("after the next attempt to renew", false)
				time.Sleep(RenewDeadline + time.Second)
				leader.stop()
				if err := <-leader.ended; !errors.Is(err, errLeaseLost) {
					t.Errorf("Run returns %v, want that the Lease was lost", err)
				}
			})
		})
	}
}

func TestAReplicaThatStopsDoesNotReleaseAnothersLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leader := startReplica(t, server)
		server.handTo("other")
		leader.stop()
		<-leader.ended
		if holder := server.holder(); holder != "other" {
			t.Errorf("the holder is %q, want the other replica", holder)
		}
	})
}
