package core

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// The events of an operation, which choose its hooks.
const (
	Install   = "install"
	Upgrade   = "upgrade"
	uninstall = "delete"
)

// The phases of an event, and Helm's delete policies.
const (
	pre, post      = "pre", "post"
	beforeCreation = "before-hook-creation"
	hookSucceeded  = "hook-succeeded"
	hookFailed     = "hook-failed"
)

const (
	// RunAnnotation ties a hook's object to one run, so that a restart finds it even if the record missed it.
	RunAnnotation = "plumbline.dev/hook-run"
	// TTLField is left out when a hook's Job is created. Expire sets it later.
	TTLField = "ttlSecondsAfterFinished"
	// minimumTTL is how many seconds a finished Job stays at least, so that a person can see its outcome.
	minimumTTL int64 = 60
)

// hookRun is one hook at one event of an operation.
type hookRun struct {
	record.Hook
	op         *record.Operation
	event, key string
}

func hooksAt(op *record.Operation, phase string) (runs []hookRun) {
	event := phase + "-" + op.Event
	for i, hook := range op.Hooks {
		if slices.Contains(hook.Events, event) {
			h := hookRun{hook, op, event, fmt.Sprint(event, "/", i)}
			h.Ref.Name = h.name()
			runs = append(runs, h)
		}
	}
	return runs
}

// name completes a generateName as the server would. It follows from the run, so a restart finds the object again.
func (h hookRun) name() string {
	const suffixLength, maxPrefix = 5, 58
	prefix, generated := strings.CutSuffix(h.Ref.Name, record.GeneratedSuffix)
	if !generated {
		return h.Ref.Name
	}
	return prefix[:min(len(prefix), maxPrefix)] + object.Digest([]byte(h.mark()))[:suffixLength]
}

// leftRunning returns the hooks that may still run when another operation takes the place of op, by their file.
func leftRunning(op *record.Operation) map[string]object.Ref {
	running := op.Overtaken
	for _, h := range slices.Concat(hooksAt(op, pre), hooksAt(op, post)) {
		if run, started := op.Runs[h.key]; started && run.Outcome == "" && h.Ref.RunsToEnd() {
			running = merged(running, map[string]object.Ref{h.file(): h.Ref})
		}
	}
	return running
}

// HasHooksFirst reports whether any hook runs before an operation's objects are written.
func HasHooksFirst(op *record.Operation) bool { return op != nil && len(hooksAt(op, pre)) > 0 }

func (h hookRun) String() string { return fmt.Sprintf("%s hook %s", h.event, h.Ref) }

// file is the hook's source without the line, which any edit may move.
func (h hookRun) file() string {
	file, _, _ := strings.Cut(h.Source, ":")
	return file
}

func (h hookRun) run() record.HookRun { return h.op.Runs[h.key] }

func (h hookRun) mark() string { return h.op.ID + "/" + h.key }

// is reports whether an object is this very run's. live may be nil.
func (h hookRun) is(live *object.Object) bool {
	return live != nil && object.Text(live.Object, "metadata", "annotations", RunAnnotation) == h.mark()
}

// disposable reports whether a delete policy applies. Unlike Helm, none deletes what holds data.
func (h hookRun) disposable(policy string) bool {
	return slices.Contains(h.DeletePolicies, policy) && !h.Ref.HoldsData()
}

// vanishes reports whether the hook's object goes by itself after a failure.
func (h hookRun) vanishes() bool {
	_, expires := h.ttl()
	return expires || h.disposable(hookFailed)
}

func (h hookRun) ttl() (seconds int64, set bool) { return ttlOf(h.Ref, h.Manifest) }

// ttlOf returns the ttlSecondsAfterFinished that a hook's Job is to get.
func ttlOf(ref object.Ref, manifest record.Manifest) (seconds int64, set bool) {
	if !ref.Is(object.Job) {
		return 0, false
	}
	if job, err := record.Decode(manifest); err == nil { // Starting the hook reports the error.
		seconds, set = object.At(job.Object, "spec", TTLField).(int64)
	}
	return max(seconds, minimumTTL), set
}

// digestOfHooks identifies what hooks would do. Records store it.
func digestOfHooks(hooks []record.Hook) string {
	if len(hooks) == 0 {
		return ""
	}
	var all []byte
	for _, hook := range hooks {
		all = append(all, hook.Manifest...)
	}
	return object.Digest(all)
}

func idsOfHooks(hooks []record.Hook) (ids []object.ID) {
	for _, hook := range hooks {
		ids = append(ids, hook.Ref.ID())
	}
	return union(ids)
}

// HookStarted answers RunHook.
type HookStarted struct {
	Key  string
	Live *object.Object
	At   time.Time
	// Settled is as in an Observation.
	Settled bool
}

func (e HookStarted) change(r *record.Record) {
	hookNoted{Key: e.Key, Run: record.HookRun{UID: e.Live.GetUID(), Started: e.At}}.change(r)
}

func (e HookStarted) learn(f *Facts) {
	id := object.RefOf(e.Live).ID()
	Observed{id: {Live: e.Live, Settled: e.Settled}}.learn(f)
	// What was found out about an earlier object of this name does not hold for this one.
	f.Surveys = merged(f.Surveys, map[object.ID]Surveyed{id: {}})
	f.Expired = merged(f.Expired, map[object.ID]bool{id: false})
}

type hookNoted struct {
	onlyRecorded
	Key string
	Run record.HookRun
}

func (e hookNoted) change(r *record.Record) {
	op := ownOperation(r)
	op.Runs = merged(op.Runs, map[string]record.HookRun{e.Key: e.Run})
}

type hooksReopened struct {
	onlyRecorded
	Keys []string
}

func (e hooksReopened) change(r *record.Record) {
	op := ownOperation(r)
	for _, key := range e.Keys {
		delete(op.Runs, key)
	}
}

type hookFailure struct{ Verdict error }

func (e hookFailure) learn(f *Facts) { f.HookFailure = e.Verdict }

// Expired answers Expire. Live is the Job as it is now, or nil if it is gone.
type Expired struct {
	Ref  object.Ref
	Live *object.Object
}

func (e Expired) learn(f *Facts) {
	seen := f.Objects[e.Ref.ID()]
	seen.Live = e.Live
	Observed{e.Ref.ID(): seen}.learn(f)
	f.Expired = merged(f.Expired, map[object.ID]bool{e.Ref.ID(): true})
}
