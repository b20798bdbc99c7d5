// Fleet measures a real hub on a real API server, with simulated agents. It prints Markdown
// tables, and its progress on standard error. It fails if the fleet does not converge.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type options struct {
	binary                  string
	clusters, bundles, runs int
	seeded                  bool
	// patience bounds each wait for the fleet.
	patience time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.binary, "binary", "bin/plumbline", "the program to measure")
	flag.IntVar(&o.clusters, "clusters", 500, "clusters at full size")
	flag.IntVar(&o.bundles, "bundles", 50, "bundles on each cluster")
	flag.IntVar(&o.runs, "runs", 3, "repetitions of each timed step")
	flag.BoolVar(&o.seeded, "seed", true, "copy nine tenths of the deployments into etcd; without this the hub and the agents write them, which takes several times as long")
	flag.DurationVar(&o.patience, "patience", 20*time.Minute, "longest wait for the fleet to converge")
	flag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "fleet:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	if o.clusters < 10 || o.bundles < 1 || o.runs < 1 {
		return errors.New("-clusters must be at least 10, and -bundles and -runs at least 1")
	}
	started := time.Now()
	f, err := start(ctx, o)
	defer f.stop()
	if err != nil {
		return err
	}
	r, err := f.measure(ctx)
	if err != nil {
		return f.explain(err)
	}
	log.Printf("done in %s", time.Since(started).Round(time.Second))
	return r.print(os.Stdout)
}
