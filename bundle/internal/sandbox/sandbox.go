// Package sandbox runs a repository's templates and kustomizations in a worker: a child process of
// the same program. A goroutine cannot be stopped, and one that exhausts its stack or the memory
// ends every other. A worker can be killed.
//
// It bounds time and memory. It is no barrier against code, which no repository gets to run.
package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Limits bound one run of a task. A zero field has its default.
type Limits struct {
	Time        time.Duration
	MemoryBytes int64
	// OutputBytes bounds the result.
	OutputBytes int64
}

// The defaults of Limits.
const (
	DefaultTime        = time.Minute
	DefaultMemoryBytes = 512 << 20
	defaultOutputBytes = 64 << 20
)

// Ask passes a question from a worker to the caller of Run, and returns the answer.
type Ask func(question []string) ([]byte, error)

// Failure is an error that a task returned. Only its text crosses between processes.
type Failure string

func (f Failure) Error() string { return string(f) }

// Task is a function that runs in a worker. In and Out must be types that encoding/gob can carry.
type Task[In, Out any] struct{ name string }

var tasks = map[string]func(input []byte, ask Ask) ([]byte, error){}

// Define makes a task. It must be called while package variables are initialized, so that workers know it.
func Define[In, Out any](name string, run func(In, Ask) (Out, error)) Task[In, Out] {
	tasks[name] = func(input []byte, ask Ask) ([]byte, error) {
		in, err := decode[In](input)
		if err != nil {
			return nil, err
		}
		out, err := run(in, ask)
		if err != nil {
			return nil, err
		}
		return encode(out)
	}
	return Task[In, Out]{name}
}

// Run waits for a worker, and then runs the task within the limits. When it returns, the work has
// stopped. The task's own error, or its panic, is a Failure. answer may be nil if the task never asks.
func (t Task[In, Out]) Run(ctx context.Context, limits Limits, in In, answer func(context.Context, []string) ([]byte, error)) (out Out, err error) {
	limits = Limits{cmp.Or(limits.Time, DefaultTime), cmp.Or(limits.MemoryBytes, DefaultMemoryBytes), cmp.Or(limits.OutputBytes, defaultOutputBytes)}
	input, err := encode(in)
	if err != nil {
		return out, err
	}
	run := runHere
	if HasWorkers() {
		run = workers.run
	}
	output, err := run(ctx, message{Task: t.name, Limits: limits, Data: input}, answer)
	if err != nil {
		return out, err
	}
	return decode[Out](output)
}

// HasWorkers reports whether tasks run in workers, whose log is discarded.
func HasWorkers() bool { return served.Load() }

// here admits one task at a time to this process, as a worker does: kustomize keeps global state.
var here sync.Mutex

// runHere runs a task in a program that has no workers, and so without limits.
func runHere(ctx context.Context, task message, answer func(context.Context, []string) ([]byte, error)) ([]byte, error) {
	here.Lock()
	defer here.Unlock()
	return reply(runTask(task, func(question []string) ([]byte, error) { return answer(ctx, question) })).result()
}

func runTask(task message, ask Ask) (output []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return tasks[task.Task](task.Data, ask)
}

// message is what the two processes send each other: a task, its questions and their answers, and its result.
type message struct {
	Task     string
	Limits   Limits
	Question []string
	Data     []byte
	Failure  Failure
	// TooLarge means that the result was past Limits.OutputBytes.
	TooLarge bool
	// Spent means that the worker holds much memory, which the next task must not be charged for.
	Spent bool
}

func reply(data []byte, err error) message {
	if err != nil {
		return message{Failure: Failure(cmp.Or(err.Error(), "failed"))}
	}
	return message{Data: data}
}

func (m message) result() ([]byte, error) {
	if m.Failure != "" {
		return nil, m.Failure
	}
	return m.Data, nil
}

func encode(value any) ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(value)
	return data.Bytes(), err
}

func decode[T any](data []byte) (value T, err error) {
	if err = gob.NewDecoder(bytes.NewReader(data)).Decode(&value); err != nil {
		err = fmt.Errorf("a message between the program and its worker is damaged: %w", err)
	}
	return value, err
}

// IsFailure reports whether the error is the task's own, and not a limit or a fault of the worker.
func IsFailure(err error) bool { return errors.As(err, new(Failure)) }
