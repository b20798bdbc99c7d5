//go:build bench

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// sampleWorkers returns, once done is closed, the most memory that a process's children had of their
// own at one time. They run the same binary, whose pages the parent's figure already counts.
func sampleWorkers(pid int, done <-chan struct{}) (peakMiB float64) {
	for {
		select {
		case <-done:
			return peakMiB
		case <-time.After(200 * time.Millisecond):
		}
		// Threads and children may end at any moment, and then count as nothing.
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
		sum := 0.0
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				sum += ownMiB(child)
			}
		}
		peakMiB = max(peakMiB, sum)
	}
}

func ownMiB(pid string) float64 {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

// processorSeconds returns the processor time of a running process, without that of its workers.
func processorSeconds(pid int) (float64, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// After the name in brackets, the twelfth and thirteenth fields are hundredths of a second.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system float64
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	return (user + system) / 100, err
}
