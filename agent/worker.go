package agent

import (
	"context"
	"log/slog"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// executor carries out steps: on the cluster, or as a dry run.
type executor interface {
	Use(apply.Source)
	Do(context.Context, *core.State, core.Step) ([]core.Event, error)
	EndTurn(*core.State)
	Close()
}

// worker runs the loop of package core for one bundle. Outside its mailbox, only its own turn touches it.
type worker struct {
	repo *repository
	name string
	log  *slog.Logger
	mailbox

	state core.State
	store store
	// own has the agent's rights, for the record and the status.
	own      *kube.View
	executor executor
	slot     applySlot
	journal  journal
}

func (r *repository) newWorker(name string, loaded record.Loaded) *worker {
	a := r.agent
	w := &worker{repo: r, name: name, log: r.log.With("bundle", name), store: store{client: a.client, readOnly: a.world != nil}}
	w.state.Facts = core.Facts{Self: r.owner(name), Policy: core.Policy{RequireAccount: a.RequireServiceAccount, ShowsObjects: a.world != nil}}
	w.fold(w.store.open(loaded)...)
	w.dir = w.state.Record.Dir
	w.own = a.ownView(host{w}.Wake)
	direct := apply.New(a.cluster, host{w}, r.board, w.own)
	w.executor = direct
	if a.world != nil {
		w.executor = &predictor{DryRun: apply.NewDryRun(direct, a.world), w: w}
	}
	w.slot.ticket = ticket{slots: a.applying, repo: r.name, admitted: func() { host{w}.post(r.ctx) }}
	w.journal = newJournal(w)
	return w
}

// turn takes the bundle as far as it can go without waiting. A step with nothing to do sends no request.
func (w *worker) turn(ctx context.Context, a *assignment, inbox []core.Event) core.Wait {
	s := w.repo.agent.scheduler
	s.mu.RLock()
	progress := s.coordinator.Progress(w.state.Facts.Self)
	s.mu.RUnlock()
	w.state.Assignment = a.Assignment
	w.executor.Use(a.source)
	w.fold(core.Began{Assignment: a.Assignment, Progress: progress})
	w.fold(w.store.refresh(ctx, w.state.Facts.Self, w.watchesRecord())...)
	w.fold(inbox...)
	defer w.slot.leave(w)
	for ctx.Err() == nil {
		switch step := w.next(a).(type) {
		case core.Wait:
			return step
		case core.Note:
			w.fold(step.Events...)
		default:
			w.do(ctx, step)
		}
		if w.state.Facts.Stage > core.StageApply {
			w.slot.leave(w)
		}
	}
	return core.Wait{Superseded: true}
}

func (w *worker) watchesRecord() *kube.View {
	if w.repo.agent.Once {
		return nil
	}
	return w.own
}

// next tells the coordinator where the bundle stands, and then asks for its next step.
func (w *worker) next(a *assignment) core.Step {
	w.announce()
	s := w.repo.agent.scheduler
	s.mu.RLock()
	defer s.mu.RUnlock()
	facts := w.state.Facts
	facts.Now = time.Now()
	facts.Stored = w.store.file.Stored()
	facts.Superseded = w.assignment != a
	facts.Coordinator = s.coordinator
	facts.Corrections = w.corrections
	facts.Salt = w.store.file.Salt()
	return core.Next(w.state.Record, w.state.Assignment, facts)
}

func (w *worker) announce() {
	peer := core.PeerOf(&w.state)
	w.repo.agent.scheduler.update(func(c *core.Coordinator) []object.Owner { return c.Update(peer) })
}

// fold enters events into the state. Nothing else changes it.
func (w *worker) fold(events ...core.Event) {
	w.state.Facts.Now = time.Now()
	for _, event := range events {
		next, dirty := w.state.After(event)
		w.state = next
		w.store.dirty = w.store.dirty || dirty
	}
}

func (w *worker) do(ctx context.Context, step core.Step) {
	events, err := w.execute(ctx, step)
	w.journal.note(step, events)
	w.fold(events...)
	if err != nil {
		w.fold(core.Failed{Err: err})
	}
}

// execute stores the record before a step that writes. The steps that are about scheduling need no executor.
func (w *worker) execute(ctx context.Context, step core.Step) ([]core.Event, error) {
	switch step := step.(type) {
	case core.Poll:
		return []core.Event{core.Polling{Since: w.repo.agent.scheduler.pollOthers(w.repo)}}, nil
	case core.Plan:
		if step.Operation != nil && !w.slot.enter(ctx, w) {
			return []core.Event{core.Queued{}}, nil
		}
	}
	if step.Writes() {
		if err := w.store.save(ctx, &w.state.Record); err != nil {
			return nil, err
		}
	}
	return w.executor.Do(w.slot.watch(ctx), &w.state, step)
}

// close stores what is unsaved, and ends the watches. No turn may be running.
func (w *worker) close() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.repo.ctx), 5*time.Second)
	defer cancel()
	if err := w.store.save(ctx, &w.state.Record); err != nil && w.store.usable() {
		w.log.Warn("stopping with an unsaved record; the next start finishes the job", "error", err)
	}
	w.slot.release()
	w.journal.close()
	w.executor.Close()
	w.own.Close()
}
