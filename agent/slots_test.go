package agent

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepositoriesTakeTurnsForSlots(t *testing.T) {
	s := newSlots(1)
	var order []string
	tickets := map[string]*ticket{}
	for _, name := range []string{"a0", "a1", "a2", "a3", "b1", "c1", "b2"} {
		tickets[name] = &ticket{slots: s, repo: name[:1], admitted: func() { order = append(order, name) }}
		if held := tickets[name].request(); held != (name == "a0") {
			t.Fatalf("%s holds a slot: %t", name, held)
		}
	}
	tickets["a2"].release() // It leaves the line.
	tickets["a0"].release()
	for i := 0; i < len(order); i++ {
		tickets[order[i]].release()
		tickets[order[i]].release()
	}
	if want := []string{"a1", "b1", "c1", "a3", "b2"}; !slices.Equal(order, want) || s.free != 1 {
		t.Errorf("got %q with %d free slots, want %q", order, s.free, want)
	}
}

func TestOnlyAStalledDownloadGivesUpItsSlot(t *testing.T) {
	for takes, want := range map[time.Duration]time.Duration{stall / 2: stall / 2, time.Hour: stall} {
		synctest.Test(t, func(t *testing.T) {
			s, start := newSlots(1), time.Now()
			first, _ := s.acquire(t.Context(), "a")
			done := make(chan error)
			go func() {
				err := first.during(t.Context(), func() error {
					time.Sleep(takes)
					return nil
				})
				if !first.held {
					t.Error("the render goes on without a slot")
				}
				first.release()
				done <- err
			}()
			second, err := s.acquire(t.Context(), "b")
			if waited := time.Since(start); err != nil || waited != want {
				t.Errorf("beside a download of %s the other waited %s: %v", takes, waited, err)
			}
			second.release()
			if err := <-done; err != nil || s.free != 1 {
				t.Errorf("%d slots are free: %v", s.free, err)
			}
		})
	}
}
