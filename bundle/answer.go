package bundle

import "errors"

// Answer is yes, no or unknown. Only a no may remove anything. An unknown keeps what runs, holds
// the change, and says why. The zero Answer is unknown.
type Answer struct {
	known, yes bool
	doubt      error
}

// Known returns yes or no.
func Known(yes bool) Answer { return Answer{known: true, yes: yes} }

// Unknown returns the answer to a question that doubt leaves open.
func Unknown(doubt error) Answer { return Answer{doubt: doubt} }

// Yes reports whether the answer is yes. Its opposite is not No.
func (a Answer) Yes() bool { return a.known && a.yes }

// No reports whether the answer is no.
func (a Answer) No() bool { return a.known && !a.yes }

var errUnanswered = errors.New("the answer is not known")

// Doubt says why the answer is unknown. It is nil for yes and for no.
func (a Answer) Doubt() error {
	if !a.known && a.doubt == nil {
		return errUnanswered
	}
	return a.doubt
}

// And is no if either is no, and otherwise unknown if either is unknown.
func (a Answer) And(b Answer) Answer {
	if b.No() || a.Yes() {
		return b
	}
	return a
}

// Or is yes if either is yes, and otherwise unknown if either is unknown.
func (a Answer) Or(b Answer) Answer {
	if b.Yes() || a.No() {
		return b
	}
	return a
}
