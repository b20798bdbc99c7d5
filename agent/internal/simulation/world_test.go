package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// world is everything in one story. It runs on one goroutine and one clock, and its only randomness is rand.
type world struct {
	rand     *rand.Rand
	start    time.Time
	now      time.Time
	repos    []*repo
	clusters []*cluster
	// hub is nil if the agents poll git themselves.
	hub    *hub
	oracle *oracle

	queue  []task
	steps  int
	serial int
	// requests counts the writes to objects.
	requests int
	// promptness is the number of delays of which one is long.
	promptness int
	// log is nil unless the story is being told. verbose adds what the agents and the hub do.
	log     *[]string
	verbose bool
}

// process is an agent or a hub, as the scheduler sees it.
type process struct {
	dead        bool
	frozenUntil time.Time
}

// task is one step of the simulation. Any two that are due can run in either order.
type task struct {
	at time.Time
	// by is nil for what the cluster does.
	by  *process
	run func()
}

func (t task) due() time.Time {
	if t.by != nil && t.by.frozenUntil.After(t.at) {
		return t.by.frozenUntil
	}
	return t.at
}

func (w *world) after(delay time.Duration, by *process, run func()) {
	w.queue = append(w.queue, task{w.now.Add(delay), by, run})
}

// lag returns how late a watch, an answer or a controller is.
func (w *world) lag() time.Duration {
	switch w.rand.IntN(w.promptness) {
	case 0:
		return time.Duration(w.rand.IntN(3000)) * time.Millisecond
	case 1, 2:
		return time.Duration(w.rand.IntN(50)) * time.Millisecond
	}
	return 0
}

// step runs one task. Time jumps only when none is due. It reports false if none comes before the deadline.
func (w *world) step(deadline time.Time) bool {
	w.queue = slices.DeleteFunc(w.queue, func(t task) bool { return t.by != nil && t.by.dead })
	chosen, due, next := -1, 0, deadline
	for i, t := range w.queue {
		if at := t.due(); !at.After(w.now) {
			if due++; w.rand.IntN(due) == 0 {
				chosen = i
			}
		} else if at.Before(next) {
			next = at
		}
	}
	if chosen < 0 {
		if next.After(w.now) {
			w.now = next
		}
		return next.Before(deadline) && w.step(deadline)
	}
	run := w.queue[chosen].run
	w.queue = slices.Delete(w.queue, chosen, chosen+1)
	w.now = w.now.Add(100 * time.Microsecond)
	w.steps++
	run()
	w.oracle.checkReady()
	return true
}

// run takes some steps, or fewer if the time is up first. It reports whether it was.
func (w *world) run(steps int, limit time.Duration) bool {
	deadline := w.now.Add(limit)
	for range steps {
		if w.oracle.violation != nil || !w.step(deadline) {
			return true
		}
	}
	return false
}

// interrupt stops right after some writes, where a crash or a commit does the most harm.
func (w *world) interrupt(writes int) {
	deadline, last := w.now.Add(40*time.Second), w.requests+writes
	for range 10_000 {
		if w.requests >= last || w.oracle.violation != nil || !w.step(deadline) {
			return
		}
	}
}

// settle gives everything time to come to rest, and has the result checked.
func (w *world) settle() {
	if !w.run(100_000, 3*time.Minute) {
		w.oracle.fail(restless, "the work does not end")
	}
	w.oracle.checkCalm()
}

func (w *world) next() int {
	w.serial++
	return w.serial
}

// tell adds what a person does to the story.
func (w *world) tell(format string, arguments ...any) {
	if w.log != nil {
		*w.log = append(*w.log, fmt.Sprintf("%9.3fs ", w.now.Sub(w.start).Seconds())+fmt.Sprintf(format, arguments...))
	}
}

// trace adds what a program does.
func (w *world) trace(format string, arguments ...any) {
	if w.verbose {
		w.tell("    "+format, arguments...)
	}
}

func pick[T any](w *world, from []T) (chosen T) {
	if len(from) == 0 {
		return chosen
	}
	return from[w.rand.IntN(len(from))]
}
