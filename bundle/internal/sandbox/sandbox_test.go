package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle/internal/sandbox"
)

var task = sandbox.Define("test", func(command string, ask sandbox.Ask) (string, error) {
	switch command {
	case "environment":
		return strings.Join(os.Environ(), " "), nil
	case "panic":
		panic("a library's panic")
	case "exit":
		os.Exit(7)
	case "large":
		return strings.Repeat("x", 2000), nil
	}
	for {
		if answer, err := ask([]string{fmt.Sprint(os.Getpid())}); command != "endless" {
			return string(answer), err
		}
	}
})

func TestMain(m *testing.M) {
	sandbox.Serve()
	m.Run()
}

func TestAFailureLeavesTheNextTaskAlone(t *testing.T) {
	echo := func(context.Context, []string) ([]byte, error) { return []byte("answer"), nil }
	for command, says := range map[string]string{"panic": "a library's panic", "exit": "exit status 7", "large": "--max-bundle-size"} {
		_, err := task.Run(t.Context(), sandbox.Limits{OutputBytes: 1000}, command, nil)
		if err == nil || !strings.Contains(err.Error(), says) || sandbox.IsFailure(err) != (command == "panic") {
			t.Errorf("%s gives %v", command, err)
		}
		if out, err := task.Run(t.Context(), sandbox.Limits{}, "ask", echo); out != "answer" || err != nil {
			t.Errorf("after %s: %q, %v", command, out, err)
		}
	}
}

func TestAWorkerHasNoEnvironment(t *testing.T) {
	if out, err := task.Run(t.Context(), sandbox.Limits{}, "environment", nil); err != nil || strings.Contains(out, "PATH=") || os.Getenv("PATH") == "" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestAnEndlessTaskHoldsNobodyUpAndEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var pid int
	_, err := task.Run(ctx, sandbox.Limits{}, "endless", func(_ context.Context, question []string) ([]byte, error) {
		defer cancel()
		if _, err := task.Run(t.Context(), sandbox.Limits{}, "environment", nil); err != nil {
			t.Error(err)
		}
		_, err := fmt.Sscan(question[0], &pid)
		return nil, err
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if worker, err := os.FindProcess(pid); err == nil && worker.Signal(syscall.Signal(0)) == nil {
		t.Error("the worker still runs")
	}
}
