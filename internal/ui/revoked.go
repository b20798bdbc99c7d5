package ui

import (
	"crypto/sha256"
	"maps"
	"sync"
	"time"
)

// maxRevoked bounds the memory that signing in and out can take.
const maxRevoked = 10000

// revoked remembers the sessions that were signed out on this replica, until they would have ended.
// An open stream still holds the cookie that the browser has dropped. A nil one holds nothing.
type revoked struct {
	mu   sync.Mutex
	ends map[[sha256.Size]byte]time.Time
}

func newRevoked() *revoked { return &revoked{ends: map[[sha256.Size]byte]time.Time{}} }

func (r *revoked) add(sealed []byte, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.ends, func(_ [sha256.Size]byte, end time.Time) bool { return now.After(end) })
	if len(r.ends) >= maxRevoked {
		r.dropOldest()
	}
	r.ends[sha256.Sum256(sealed)] = now.Add(sessionTime)
}

func (r *revoked) dropOldest() {
	var oldest [sha256.Size]byte
	var soonest time.Time
	for digest, end := range r.ends {
		if soonest.IsZero() || end.Before(soonest) {
			oldest, soonest = digest, end
		}
	}
	delete(r.ends, oldest)
}

func (r *revoked) has(sealed []byte) bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, found := r.ends[sha256.Sum256(sealed)]
	return found
}
