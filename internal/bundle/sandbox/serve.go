package sandbox

import (
	"encoding/gob"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
)

const (
	// workerName is a worker's first and only argument, which ps shows.
	workerName = "plumbline-worker"
	exitMemory = 3
	spentBytes = 96 << 20
)

// Serve never returns in a worker, and does nothing in any other process. A program that runs
// tasks must call it at its start, once they are all defined.
func Serve() {
	if len(os.Args) != 1 || os.Args[0] != workerName {
		return
	}
	// The parent decides when a worker ends, even if a terminal signals them both.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	// Helm quotes secret values in its log, and kustomize prints notices. Writes to a nil file fail.
	stdout, stderr := os.Stdout, os.Stderr
	os.Stdout, os.Stderr = nil, nil
	log.SetOutput(io.Discard)

	s := &server{to: gob.NewEncoder(stdout), from: make(chan message)}
	go s.serve()
	for decoder := gob.NewDecoder(os.Stdin); ; {
		var m message
		if decoder.Decode(&m) != nil { // The parent has gone, perhaps in the middle of a task.
			runtime.KeepAlive(stderr)
			os.Exit(0)
		}
		s.from <- m
	}
}

type server struct {
	to   *gob.Encoder
	from chan message
}

func (s *server) exchange(m message) message {
	if s.to.Encode(m) != nil {
		os.Exit(0)
	}
	return <-s.from
}

func (s *server) serve() {
	for result := (message{}); ; {
		task := s.exchange(result)
		stop := capMemory(task.Limits.MemoryBytes)
		result = reply(s.run(task))
		stop()
		if int64(len(result.Data)+len(result.Failure)) > task.Limits.OutputBytes {
			result = message{TooLarge: true}
		}
		result.Spent = memoryInUse() > min(spentBytes, task.Limits.MemoryBytes/2)
	}
}

func (s *server) run(task message) (output []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return tasks[task.Task](task.Data, func(question []string) ([]byte, error) {
		return s.exchange(message{Question: question}).result()
	})
}

// capMemory ends the process when it holds more than limit, until stop is called. The collector is
// told to work hard before that, so garbage does not count.
func capMemory(limit int64) (stop func()) {
	debug.SetMemoryLimit(limit / 4 * 3)
	debug.SetMaxStack(int(min(limit/4, 1<<30)))
	done := make(chan struct{})
	go func() {
		tick := time.NewTicker(2 * time.Millisecond)
		defer tick.Stop()
		for {
			select {
			case <-done:
				return
			case <-tick.C:
				if memoryInUse() > limit {
					os.Exit(exitMemory)
				}
			}
		}
	}()
	return func() { close(done) }
}

func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
