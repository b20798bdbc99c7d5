// Demo starts a hub and three clusters on loopback, deploys the example repository
// with Plumbline, and shows what it makes of two hand edits, a commit and a crash.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:], os.Stdout)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// run leaves no process and no file behind, however far it got.
func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("demo", flag.ExitOnError)
	binary := flags.String("binary", "bin/plumbline", "the plumbline program")
	example := flags.String("example", "examples/shop", "the folder of the example repository")
	exit := flags.Bool("exit-after-tour", false, "stop after the tour instead of waiting for Ctrl-C")
	if err := flags.Parse(args); err != nil {
		return err
	}

	s := &stage{out: out, ended: make(chan error, 2+len(members))}
	defer s.close()
	if err := s.open(ctx, *binary, *example); err != nil {
		return err
	}
	for _, scene := range []func(context.Context) error{s.join, s.deploy, s.ignoredEdit, s.handEdit, s.commit, s.crash, s.page} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	if *exit {
		return nil
	}
	s.invite()
	select {
	case <-ctx.Done():
		s.say("\nStopping.")
		return nil
	case err := <-s.ended:
		return err
	}
}
