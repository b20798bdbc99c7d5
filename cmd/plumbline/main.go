// Command plumbline is a GitOps agent for Kubernetes whose verdict can be trusted.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/cli"
)

func main() {
	bundle.UseWorkers()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdout, os.Stderr))
}
