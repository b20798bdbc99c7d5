// Package redact keeps secret values and control characters out of text that people will read.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Hidden stands in for a secret value.
const Hidden = "(hidden)"

// Hiding every "1" or "true" in a message would give the value away, and ruin the message. So the
// shorter a value is, the more clearly it has to stand out to be hidden.
const (
	// wordLength is the length from which a value is hidden where it is a whole word.
	wordLength = 4
	// partLength is the length from which a value, or one line of it, is hidden even inside a word.
	partLength = 6
)

var keywords = []string{"true", "false", "null", "none"}

// Values is a list of secret values.
type Values []string

// OfSecret returns the values in a Secret's data and stringData.
func OfSecret(secret map[string]any) Values {
	var values Values
	for _, field := range []string{"data", "stringData"} {
		data, _ := secret[field].(map[string]any)
		for _, v := range data {
			text, _ := v.(string)
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil && field == "data" {
				text = string(plain)
			}
			values = append(values, text)
		}
	}
	return values
}

// Of returns the strings and numbers in a tree of maps and lists, as text.
func Of(tree any) Values {
	var values Values
	switch tree := tree.(type) {
	case map[string]any:
		for _, field := range tree {
			values = append(values, Of(field)...)
		}
	case []any:
		for _, item := range tree {
			values = append(values, Of(item)...)
		}
	case float64:
		values = Values{strconv.FormatFloat(tree, 'f', -1, 64), fmt.Sprint(tree)}
	case int64, string:
		values = Values{fmt.Sprint(tree)}
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

// InNames returns the values to hide in the names of objects and keys. It leaves out those that are
// too short to tell, and those that are part of a public name: hiding them there would give them away.
func (v Values) InNames(public ...string) Values {
	return slices.DeleteFunc(slices.Clone(v), func(value string) bool {
		return isCommon(value) || slices.ContainsFunc(public, func(name string) bool { return strings.Contains(name, value) })
	})
}

// HideKeys hides the values in the keys of a tree of maps and lists, in place.
func (v Values) HideKeys(tree any) {
	switch tree := tree.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			member := tree[key]
			v.HideKeys(member)
			delete(tree, key)
			tree[v.Text(key)] = member
		}
	case []any:
		for _, item := range tree {
			v.HideKeys(item)
		}
	}
}

// Text hides each value in text, also where it is quoted, escaped, in base64, or cut into lines. A value
// such as "1" or "true" is hidden only where it is the whole text, in quotes, or after "=".
func (v Values) Text(text string) string {
	var secret []bool
	for _, value := range v {
		if value == "" {
			continue
		}
		if value == text {
			return Hidden
		}
		for _, f := range formsOf(value, len(text)) {
			for start := range f.in(text) {
				if secret == nil {
					secret = make([]bool, len(text))
				}
				for i := range len(f.text) {
					secret[start+i] = true
				}
			}
		}
	}
	if secret == nil {
		return text
	}
	var out strings.Builder
	for i, hidden := range secret {
		if !hidden {
			out.WriteByte(text[i])
		} else if i == 0 || !secret[i-1] {
			out.WriteString(Hidden)
		}
	}
	return out.String()
}

// form is one way in which a message can spell a value.
type form struct {
	text string
	// after must come before the text, and stays.
	after string
	// word means that no letter or digit may touch the text.
	word bool
}

func isCommon(value string) bool {
	return len(value) < wordLength || slices.Contains(keywords, strings.ToLower(value))
}

// formsOf returns the forms of a value, less some that cannot fit in so much room.
func formsOf(value string, room int) []form {
	var forms []form
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= partLength {
			forms = append(forms, form{text: line})
		}
	}
	if len(value) > room {
		return forms
	}
	quoted := strconv.Quote(value)
	if isCommon(value) {
		return []form{
			{text: quoted}, {text: "'" + value + "'"}, {text: value, after: "=", word: true},
			{text: base64.StdEncoding.EncodeToString([]byte(value)), word: true},
		}
	}
	inJSON, _ := json.Marshal(value) // A string always marshals.
	escaped := quoted[1 : len(quoted)-1]
	raw, twice := []byte(value), strconv.Quote(escaped)
	forms = append(forms, form{text: base64.StdEncoding.EncodeToString(raw)}, form{text: base64.RawStdEncoding.EncodeToString(raw)})
	for _, text := range []string{
		value, escaped, string(inJSON[1 : len(inJSON)-1]), strings.ReplaceAll(value, "'", "''"), strings.ReplaceAll(escaped, "'", `\'`),
		twice[1 : len(twice)-1], url.QueryEscape(value), url.PathEscape(value),
	} {
		forms = append(forms, form{text: text, word: len(text) < partLength})
	}
	if 3*len(value) <= room { // Go programs print a Secret's data as numbers.
		forms = append(forms, form{text: strings.Trim(fmt.Sprintf("%d", raw), "[]"), word: true}, form{text: fmt.Sprintf("%#v", raw)})
	}
	// Inside a longer text in base64, a value has one of three spellings, less the letters at its ends.
	for skip := 0; skip < 3 && len(value) >= 2*partLength; skip++ {
		inner := raw[skip:]
		forms = append(forms, form{text: base64.StdEncoding.EncodeToString(inner[:len(inner)/3*3])})
	}
	return forms
}

// in yields each offset at which the form occurs in text.
func (f form) in(text string) iter.Seq[int] {
	inWord := func(i int) bool {
		return 0 <= i && i < len(text) && (unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i]))) && text[i] < utf8.RuneSelf
	}
	return func(yield func(int) bool) {
		for start := 0; ; start++ {
			next := strings.Index(text[start:], f.text)
			if next < 0 {
				return
			}
			start += next
			touched := f.word && (inWord(start-1) || inWord(start+len(f.text)))
			if !touched && strings.HasSuffix(text[:start], f.after) && !yield(start) {
				return
			}
		}
	}
}

// Error returns an error whose text is redacted, and which still answers errors.Is and errors.As.
func (v Values) Error(err error) error {
	if err == nil || len(v) == 0 {
		return err
	}
	return &redacted{v.Text(err.Error()), err}
}

type redacted struct {
	text string
	err  error
}

func (r *redacted) Error() string { return r.text }
func (r *redacted) Unwrap() error { return r.err }

// Printable escapes what a terminal would act on or reorder. Line breaks stay.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
