package redact

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

// Hiding every "1" or "true" in a message would give the value away, and ruin the message. So the
// shorter a value is, the more clearly it has to stand out to be hidden.
const (
	// wordLength is the length from which a value is hidden where it is a whole word.
	wordLength = 4
	// partLength is the length from which a value is hidden even inside a word.
	partLength = 6
	// pieceLength is the length from which the start of a value is hidden where the rest was cut
	// off, and a value inside a longer text in base64.
	pieceLength = 8
	// passwordLength is the length from which a password is hidden in names although it reads like one.
	passwordLength = 10
)

var keywords = []string{"true", "false", "null", "none"}

func isCommon(value string) bool {
	return len(value) < wordLength || slices.Contains(keywords, strings.ToLower(value))
}

var ordinaryWord = regexp.MustCompile(`^(?:[a-z]{0,12}|[a-z]{0,5}\d{1,2}[a-z]?|\d{1,5})$`)

// isOrdinary reports whether a value reads like a name or a port, such as "postgres",
// "oauth2-proxy" or "5432". Secrets hold many of those beside their passwords.
func isOrdinary(value string) bool {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune("-._:/", r) }) {
		if !ordinaryWord.MatchString(word) {
			return false
		}
	}
	return true
}

// form is one way in which a text can spell a value.
type form struct {
	text string
	// after must come before the text, and stays.
	after string
	// word means that no letter or digit may touch the text.
	word bool
	// whole means that the start of the text, cut short, does not count.
	whole bool
}

// commonForms returns the few forms in which a value such as "1" stands out.
func commonForms(value string) []form {
	return []form{
		{text: strconv.Quote(value)}, {text: "'" + value + "'"}, {text: value, after: "=", word: true},
		{text: base64.StdEncoding.EncodeToString([]byte(value)), word: true},
	}
}

// lineForms returns the lines of a value that have at least a given length.
func lineForms(value string, length int) (forms []form) {
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= length {
			forms = append(forms, form{text: line, whole: true})
		}
	}
	return forms
}

// writtenForms returns a value as it is, and as templates and servers quote and escape it.
func writtenForms(value string) (forms []form) {
	inJSON, _ := json.Marshal(value) // A string always marshals.
	escaped := withoutQuotes(strconv.Quote(value))
	texts := []string{
		value, strings.Join(strings.Fields(value), " "), escaped, withoutQuotes(strconv.Quote(escaped)),
		withoutQuotes(string(inJSON)), withoutQuotes(strconv.Quote(withoutQuotes(string(inJSON)))),
		strings.ReplaceAll(value, "'", "''"), strings.ReplaceAll(escaped, "'", `\'`),
		url.QueryEscape(value), url.PathEscape(value), url.User(value).String(), strings.ReplaceAll(url.QueryEscape(value), "+", "%20"),
		template.HTMLEscapeString(value), template.JSEscapeString(value), inPointer.Replace(value),
	}
	if !isOrdinary(strings.ToLower(value)) {
		texts = append(texts, strings.ToLower(value), strings.ToUpper(value))
	}
	hasLines := strings.Contains(strings.TrimSpace(value), "\n") // Each line is a form of its own.
	for _, text := range texts {
		if !isCommon(text) {
			forms = append(forms, form{text: text, word: len(text) < partLength, whole: hasLines})
		}
	}
	return forms
}

// inPointer escapes a key as a JSON Pointer does.
var inPointer = strings.NewReplacer("~", "~0", "/", "~1")

func withoutQuotes(quoted string) string { return quoted[1 : len(quoted)-1] }

// encodedForms returns a value in base64, base32 and hexadecimal, and as Go prints its bytes.
func encodedForms(value string) []form {
	raw := []byte(value)
	inBase64 := base64.StdEncoding.EncodeToString(raw)
	forms := []form{
		{text: inBase64}, {text: strings.TrimRight(inBase64, "=")}, {text: base64.RawURLEncoding.EncodeToString(raw)},
		{text: base64.StdEncoding.EncodeToString([]byte(inBase64))}, // A template encodes what lookup gave it.
		{text: base32.StdEncoding.EncodeToString(raw)}, {text: hex.EncodeToString(raw)},
		{text: strings.Trim(fmt.Sprintf("%d", raw), "[]"), word: true}, {text: fmt.Sprintf("%#v", raw)},
	}
	// Inside a longer text in base64, a value has one of three spellings, less the letters at its ends.
	for skip := 0; skip < 3 && len(value) >= pieceLength; skip++ {
		inner := raw[skip:]
		forms = append(forms, form{text: base64.StdEncoding.EncodeToString(inner[:len(inner)/3*3])})
	}
	return forms
}

// lengthAt returns how much of text the form covers from an offset on, or 0 if it is not there.
func (f form) lengthAt(text string, start int) int {
	rest := text[start:]
	n := 0
	for n < len(f.text) && n < len(rest) && f.text[n] == rest[n] {
		n++
	}
	if n < len(f.text) {
		if f.whole || n < pieceLength || !isCut(rest[n:]) || isOrdinary(rest[:n]) {
			return 0
		}
		return n
	}
	touched := f.word && (inWord(text, start-1) || inWord(text, start+n))
	if touched || !strings.HasSuffix(text[:start], f.after) {
		return 0
	}
	return n
}

// isCut reports whether rest follows the end of something that is quoted.
func isCut(rest string) bool {
	ends := []string{`"`, `\"`, "'", "\n", "…", " …", "..."}
	return rest == "" || slices.ContainsFunc(ends, func(end string) bool { return strings.HasPrefix(rest, end) })
}

func inWord(text string, i int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	c := text[i]
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
