package sandbox

import (
	"encoding/gob"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
)

const (
	// workerName is a worker's first and only argument, which ps shows.
	workerName = "plumbline-worker"
	spentBytes = 96 << 20
)

// served is set in a program whose executable is known to become a worker when it is asked to.
var served atomic.Bool

// Serve never returns in a worker. In any other process it makes tasks run in workers from now on.
// A program calls it at its start, once they are all defined.
func Serve() {
	if len(os.Args) != 1 || os.Args[0] != workerName {
		served.Store(true)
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
		result = reply(runTask(task, s.ask))
		stop()
		if int64(len(result.Data)+len(result.Failure)) > task.Limits.OutputBytes {
			result = message{TooLarge: true}
		}
		result.Spent = memoryInUse() > min(spentBytes, task.Limits.MemoryBytes/2)
	}
}

func (s *server) ask(question []string) ([]byte, error) {
	return s.exchange(message{Question: question}).result()
}
