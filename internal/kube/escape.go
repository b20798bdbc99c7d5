package kube

import (
	"fmt"
	"regexp"
	"unicode/utf8"
)

// unprintable matches the characters that JSON may hold as they are, and YAML may not.
var unprintable = regexp.MustCompile(`[\x{7F}-\x{9F}\x{FEFF}\x{FFFE}\x{FFFF}]`)

// escapeForYAML makes JSON mean the same when it is read as YAML, as the body of a server-side apply
// is. The server would refuse a control character, and turn U+0085 into a space.
func escapeForYAML(json []byte) []byte {
	return unprintable.ReplaceAllFunc(json, func(character []byte) []byte {
		r, _ := utf8.DecodeRune(character)
		return fmt.Appendf(nil, `\u%04x`, r)
	})
}
