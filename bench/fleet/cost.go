package main

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
)

// cost is the seconds that a step took, on the clock and of each process's processor time.
type cost struct{ wall, hub, apiServer, etcd, bench float64 }

func (c cost) String() string {
	return fmt.Sprintf("%.2f s (processor: hub %.2f, API server %.2f, etcd %.2f, this program %.2f)", c.wall, c.hub, c.apiServer, c.etcd, c.bench)
}

// timed measures work. Meanwhile this process collects no garbage: its heap is that of all agents
// together, which real ones would not keep on the hub's machine.
func (f *fleet) timed(work func() error) (c cost, err error) {
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	etcd, apiServer := f.plane.PIDs()
	add := func(sign float64) error {
		for sum, pid := range map[*float64]int{&c.hub: f.hub.PID(), &c.apiServer: apiServer, &c.etcd: etcd, &c.bench: os.Getpid()} {
			seconds, err := processorSeconds(pid)
			if err != nil {
				return err
			}
			*sum += sign * seconds
		}
		return nil
	}
	if err := add(-1); err != nil {
		return c, err
	}
	started := time.Now()
	if err := work(); err != nil {
		return c, err
	}
	c.wall = time.Since(started).Seconds()
	err = add(1)
	return c, err
}

func processorSeconds(pid int) (float64, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	const ticksPerSecond, userField = 100, 11 // The fields are counted from the end of the program's name.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var user, system float64
	_, err = fmt.Sscan(strings.Join(fields[userField:], " "), &user, &system)
	return (user + system) / ticksPerSecond, err
}
