package sandbox

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/bytesize"
)

// worker is the parent's end of a child process.
type worker struct {
	cmd  *exec.Cmd
	to   *gob.Encoder
	from *gob.Decoder
	// crash holds the start of what the Go runtime wrote. It may be read once done is closed.
	crash      head
	done       chan struct{}
	retirement *time.Timer
}

// inherited are the only variables that a worker sees.
var inherited = []string{"TZ", "ZONEINFO", "GODEBUG", "GOFIPS140", "GOCOVERDIR", "SYSTEMROOT"}

// start returns a worker that is ready, so that its start does not count against a task's time.
func start(ctx context.Context) (*worker, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, fmt.Errorf("cannot start a worker process: %w", err)
	}
	w := &worker{done: make(chan struct{})}
	w.cmd = &exec.Cmd{Path: program, Args: []string{workerName}, Stderr: &w.crash}
	w.cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(inherited, name)
	}), "GOMAXPROCS=2", "GOTRACEBACK=none")
	in, inErr := w.cmd.StdinPipe()
	out, outErr := w.cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = w.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start a worker process: %w", err)
	}
	w.to, w.from = gob.NewEncoder(in), gob.NewDecoder(out)
	go func() {
		_ = w.cmd.Wait() // ProcessState holds the outcome.
		close(w.done)
	}()
	defer context.AfterFunc(ctx, w.kill)()
	if err := w.from.Decode(&message{}); err != nil {
		w.kill()
		return nil, errors.Join(context.Cause(ctx), fmt.Errorf("cannot start a worker process: %s", w.cmd.ProcessState))
	}
	return w, nil
}

// ownProgram prefers the running image, because the file may have been replaced by another version.
func ownProgram() (string, error) {
	const running = "/proc/self/exe"
	if _, err := os.Stat(running); err == nil {
		return running, nil
	}
	if program, err := os.Executable(); err == nil {
		return program, nil
	}
	return exec.LookPath(os.Args[0])
}

func (w *worker) kill() {
	_ = w.cmd.Process.Kill() // It may have ended already.
	<-w.done
}

func (w *worker) ended() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

func (w *worker) run(ctx context.Context, task message, answer func(context.Context, []string) ([]byte, error)) ([]byte, error) {
	limits := task.Limits
	ctx, cancel := context.WithTimeoutCause(ctx, limits.Time,
		fmt.Errorf("stopped at the time limit of %s; look for an endless loop, or raise --max-template-time", limits.Time))
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	spare := context.AfterFunc(ctx, w.kill)
	stopWatching := watchMemory(w.cmd.Process.Pid, limits.MemoryBytes, func() { abort(pastMemory(limits)) })
	last, err := w.converse(ctx, task, answer)
	stopWatching()
	if !spare() || err != nil || last.Spent {
		w.kill()
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, w.causeOfEnd(limits)
	case last.TooLarge:
		return nil, fmt.Errorf("the output is larger than the limit of %s; split the bundle, or raise --max-bundle-size", bytesize.String(limits.OutputBytes))
	}
	return last.result()
}

func (w *worker) converse(ctx context.Context, next message, answer func(context.Context, []string) ([]byte, error)) (message, error) {
	for {
		var got message
		if err := w.to.Encode(next); err != nil {
			return got, err
		}
		if err := w.from.Decode(&got); err != nil || got.Question == nil {
			return got, err
		}
		if next = reply(answer(ctx, got.Question)); ctx.Err() != nil {
			return got, ctx.Err()
		}
	}
}

// The runtime gives one exit status for every fatal error, so only its words tell them apart.
var (
	stackOverflow = []byte("stack exceeds")
	outOfMemory   = regexp.MustCompile(`out of memory|cannot allocate|failed to allocate|too many address space collisions`)
)

func (w *worker) causeOfEnd(limits Limits) error {
	switch state := w.cmd.ProcessState; {
	case state.ExitCode() == exitMemory || outOfMemory.Match(w.crash):
		return pastMemory(limits)
	case bytes.Contains(w.crash, stackOverflow):
		return errors.New("stopped at the limit of nested calls; look for a template or a value that contains itself, or raise --max-template-memory")
	default:
		return fmt.Errorf("the worker process ended (%s); if the system killed it for its memory, lower --max-template-memory or give the container more", state)
	}
}

func pastMemory(limits Limits) error {
	return fmt.Errorf("stopped at the memory limit of %s; look for a value that grows without end or passes itself to tpl, or raise --max-template-memory", bytesize.String(limits.MemoryBytes))
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 1024-len(*h))]...)
	return len(p), nil
}
