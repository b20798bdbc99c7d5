package bundle

import (
	"io"
	"log"
	"runtime"
	"strings"
)

// muteLibraries drops what Helm writes to the standard logger, directly or through
// slog's default. Helm quotes chart values there, secret ones too, and takes no logger.
// All other lines pass.
func muteLibraries() {
	out := log.Writer()
	if _, done := out.(libraryFilter); !done {
		log.SetOutput(libraryFilter{out})
	}
}

type libraryFilter struct{ out io.Writer }

// Write runs on the goroutine that logs, so the stack says whose line it is.
func (f libraryFilter) Write(line []byte) (int, error) {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "helm.sh/helm/") {
			return len(line), nil
		}
	}
	return f.out.Write(line)
}
