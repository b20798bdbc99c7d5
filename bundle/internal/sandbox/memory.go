package sandbox

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const exitMemory = 3

// capMemory ends the worker when it holds more than limit, until stop is called. The collector is
// told to work hard before that, so garbage does not count.
func capMemory(limit int64) (stop func()) {
	debug.SetMemoryLimit(limit / 4 * 3)
	debug.SetMaxStack(int(min(limit/4, 1<<30)))
	check := func() {
		if memoryInUse() > limit {
			os.Exit(exitMemory)
		}
	}
	stopChecks := every(2*time.Millisecond, check)
	return func() {
		stopChecks()
		check()
	}
}

func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

// watchMemory calls exceeded when a worker holds more than limit, until stop is called. capMemory is
// not enough: while the collector waits for one huge copy to end, no other goroutine of the worker runs.
func watchMemory(pid int, limit int64, exceeded func()) (stop func()) {
	return every(5*time.Millisecond, func() {
		if residentMemory(pid) > limit {
			exceeded()
		}
	})
}

// residentMemory leaves out the pages of files, such as the binary. It is 0 on a system without Linux's /proc.
func residentMemory(pid int) int64 {
	var size, resident, shared int64
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if _, err := fmt.Sscan(string(text), &size, &resident, &shared); err != nil {
		return 0
	}
	return (resident - shared) * int64(os.Getpagesize())
}

// every calls check at an interval. No call is under way once stop has returned.
func every(interval time.Duration, check func()) (stop func()) {
	done := make(chan struct{})
	go func() {
		tick := time.NewTicker(interval)
		defer tick.Stop()
		for {
			select {
			case <-done:
				return
			case <-tick.C:
				check()
			}
		}
	}()
	return func() { done <- struct{}{} }
}
