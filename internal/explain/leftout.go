package explain

import "fmt"

// LeftOut says how many things of one sort a status has no room for.
func LeftOut(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("… and %d more %s, which the status has no room for", count, noun)
}
