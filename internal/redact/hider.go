package redact

import (
	"slices"
	"strings"
)

// Known is what there is to hide, and what is public all the same.
type Known struct {
	// Given values are credentials, and values that somebody chose to keep in a Secret, one by one.
	// Even one such as "1" is hidden where it stands out.
	Given Values
	// Found values are all that some Secrets hold, user names, hosts and switches included. One such
	// as "1" or "true" is not hidden. One that reads like a name is not hidden in names, keys and
	// numbers, and nowhere if it is part of one of Names.
	Found Values
	// Public names come from git. A value that is part of one is shown in every name, because
	// hiding it there would give it away.
	Public []string
	// Names are those of the objects that the output is about.
	Names []string
}

const (
	// LongValue is the size above which a value's spellings are too large to keep ready.
	LongValue = 1024
	// foundLineLength keeps the short lines that all files of settings share, such as "enabled: true", readable.
	foundLineLength = 16
)

// Hider replaces secret values with Hidden. All output about a bundle passes through one, before it
// is cut to any length. It is safe for concurrent use, and a nil Hider knows no value.
type Hider struct {
	known Known
	given map[string]bool
	index index
	long  []secret
}

// secret is one value to hide.
type secret struct {
	value string
	// of is the known value that this one is, or is a part of.
	of string
	// inNames and inNumbers say whether it is hidden there too.
	inNames, inNumbers bool
}

// New returns a Hider for what is known.
func New(known Known) *Hider {
	h := &Hider{known: known, given: map[string]bool{}, index: index{}}
	for _, value := range known.Given {
		if value != "" && !h.given[value] {
			h.given[value] = true
			h.add(secret{value: value, of: value, inNames: !isCommon(value) && !partOfAny(value, known.Public), inNumbers: true}, partLength)
		}
	}
	seen := map[string]bool{}
	for _, whole := range slices.Concat(known.Given, known.Found) {
		if seen[whole] {
			continue
		}
		seen[whole] = true
		passwords, others := credentialsIn(whole)
		for _, value := range passwords {
			h.addFound(value, whole, len(value) >= passwordLength)
		}
		for _, value := range append(others, whole) {
			h.addFound(value, whole, false)
		}
	}
	return h
}

// With returns a Hider that knows further found values.
func (h *Hider) With(found Values) *Hider {
	if len(found) == 0 {
		return h
	}
	var known Known
	if h != nil {
		known = h.known
	}
	known.Found = slices.Concat(known.Found, found)
	return New(known)
}

func (h *Hider) addFound(value, of string, isPassword bool) {
	trimmed := strings.TrimSpace(value)
	if h.given[value] || isCommon(trimmed) || partOfAny(trimmed, h.known.Public) {
		return
	}
	rest := trimmed // A chart builds hosts from the release's name, however that reads.
	for _, name := range h.known.Public {
		if len(name) >= wordLength {
			rest = strings.ReplaceAll(rest, name, "")
		}
	}
	ordinary := !isPassword && isOrdinary(rest)
	if !ordinary || !partOfAny(trimmed, h.known.Names) {
		h.add(secret{value: value, of: of, inNames: !ordinary, inNumbers: !ordinary}, foundLineLength)
	}
}

func partOfAny(value string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, value) })
}

func (h *Hider) add(s secret, lineLength int) {
	trimmed := strings.TrimSpace(s.value)
	if isCommon(trimmed) {
		h.index.add(&s, commonForms(s.value))
		return
	}
	if strings.Contains(trimmed, "\n") {
		h.index.add(&s, lineForms(s.value, lineLength))
	} else {
		h.index.add(&s, []form{{text: trimmed, word: len(trimmed) < partLength}})
	}
	if len(s.value) > LongValue {
		h.long = append(h.long, s)
		return
	}
	h.index.addSpellings(s)
}

// index holds forms by their first bytes, so that a search costs the same for many values as for one.
type index map[string][]entry

type entry struct {
	form
	*secret
}

func (x index) add(s *secret, forms []form) {
	seen := map[form]bool{}
	for _, f := range forms {
		if !seen[f] {
			seen[f] = true
			key := f.text[:min(len(f.text), wordLength)]
			x[key] = append(x[key], entry{f, s})
		}
	}
}

func (x index) addSpellings(s secret) {
	x.add(&s, writtenForms(s.value))
	encoded := s
	encoded.inNames, encoded.inNumbers = true, false // No name looks like this by chance.
	x.add(&encoded, encodedForms(s.value))
	if trimmed := strings.TrimSpace(s.value); trimmed != s.value { // A Secret made from a file ends in a line break.
		s.value = trimmed
		x.addSpellings(s)
	}
}

// match is a place at which a text spells a secret.
type match struct {
	*secret
	start, end int
}

func (x index) search(text string, visit func(match)) {
	if len(x) == 0 {
		return
	}
	for start := range len(text) {
		for end := start + 1; end <= min(start+wordLength, len(text)); end++ {
			for _, e := range x[text[start:end]] {
				if n := e.lengthAt(text, start); n > 0 {
					visit(match{e.secret, start, start + n})
				}
			}
		}
	}
}

func (h *Hider) search(text string, visit func(match)) {
	if h == nil {
		return
	}
	h.index.search(text, visit)
	if len(h.long) == 0 {
		return
	}
	long := index{}
	for _, s := range h.long {
		if len(s.value) <= len(text) {
			long.addSpellings(s)
		}
	}
	long.search(text, visit)
}

// hide replaces each stretch of text that spells secrets which count.
func (h *Hider) hide(text string, counts func(*secret) bool) string {
	var covered []bool
	cover := func(start, end int) {
		for i := start; i < end; i++ {
			covered[i] = true
		}
	}
	h.search(text, func(m match) {
		if !counts(m.secret) {
			return
		}
		if covered == nil {
			covered = make([]bool, len(text))
		}
		cover(m.start, m.end)
	})
	if covered == nil {
		return text
	}
	for i := range text { // A text may pass twice.
		if strings.HasPrefix(text[i:], Hidden) {
			cover(i, i+len(Hidden))
		}
	}
	var out strings.Builder
	for i, hidden := range covered {
		if !hidden {
			out.WriteByte(text[i])
		} else if i == 0 || !covered[i-1] {
			out.WriteString(Hidden)
		}
	}
	return out.String()
}

// Text hides each value in a message, also where it is quoted, escaped, encoded, split into lines or
// cut short. A given value such as "1" is hidden only where it is the whole text, in quotes, or after "=".
func (h *Hider) Text(text string) string {
	if h != nil && h.given[text] {
		return Hidden
	}
	return h.hide(text, func(*secret) bool { return true })
}

// Name hides the values that a chart has built into the name of an object, a key or a path.
func (h *Hider) Name(name string) string {
	return h.hide(name, func(s *secret) bool { return s.inNames })
}

// Error returns an error whose text has passed Text, and which still answers errors.Is and errors.As.
func (h *Hider) Error(err error) error {
	if err == nil {
		return nil
	}
	if text := h.Text(err.Error()); text != err.Error() {
		return &redacted{text, err}
	}
	return err
}

type redacted struct {
	text string
	err  error
}

func (r *redacted) Error() string { return r.text }
func (r *redacted) Unwrap() error { return r.err }
