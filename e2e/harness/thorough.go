package harness

import "os"

// Thorough reports whether the fault tests are to play every case, and not a sample.
func Thorough() bool { return os.Getenv("PLUMBLINE_TEST_FAULTS") == "all" }
