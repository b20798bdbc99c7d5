package ui

import (
	"maps"
	"sync"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/operate"
)

// submissionLife is how long a repeated form gets the first one's answer. After that, or on another
// replica, it is refused because the first has changed what it confirms.
const submissionLife = time.Minute

// submissions makes a form that is sent twice, as by a double click, act once. Its zero value is ready.
type submissions struct {
	mu   sync.Mutex
	sent map[string]submission
}

type submission struct {
	at     time.Time
	result func() (operate.Result, error)
}

// once calls act, unless a call with the same key is under way or has lately succeeded.
func (s *submissions) once(key string, act func() (operate.Result, error)) (operate.Result, error) {
	s.mu.Lock()
	maps.DeleteFunc(s.sent, func(_ string, old submission) bool { return time.Since(old.at) > submissionLife })
	first, repeated := s.sent[key]
	if !repeated {
		if s.sent == nil {
			s.sent = map[string]submission{}
		}
		first = submission{at: time.Now(), result: sync.OnceValues(act)}
		s.sent[key] = first
	}
	s.mu.Unlock()
	result, err := first.result()
	if err != nil && !repeated {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.sent, key)
	}
	return result, err
}
