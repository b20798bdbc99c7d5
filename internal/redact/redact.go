// Package redact keeps secret values and control characters out of text that people will read.
package redact

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Hidden stands in for a secret value.
const Hidden = "(hidden)"

// Values is a list of secret values.
type Values []string

// OfSecret returns the values in a Secret's data and stringData. A password that reads like a name
// also comes as "key=value", so that a Hider can tell it from one.
func OfSecret(secret map[string]any) Values {
	var values Values
	for _, field := range []string{"data", "stringData"} {
		data, _ := secret[field].(map[string]any)
		for key, v := range data {
			text, _ := v.(string)
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil && field == "data" {
				text = string(plain)
			}
			values = append(values, text)
			if setting := key + "=" + text; len(text) >= passwordLength && isOrdinary(text) && passwordSetting.MatchString(setting) {
				values = append(values, setting)
			}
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

// Text is Hider.Text for values that are needed only once.
func (v Values) Text(text string) string {
	if len(v) == 0 {
		return text
	}
	return New(Known{Given: v}).Text(text)
}

// Error is Hider.Error for values that are needed only once.
func (v Values) Error(err error) error {
	if err == nil {
		return nil
	}
	return New(Known{Given: v}).Error(err)
}

// In returns those of the values that text holds, in any spelling or in part.
func (v Values) In(text string) Values {
	held := map[string]bool{}
	New(Known{Found: v}).search(text, func(m match) { held[m.of] = true })
	return slices.DeleteFunc(slices.Clone(v), func(value string) bool { return !held[value] })
}

// maxParsed is the size of the largest value that is searched for credentials.
const maxParsed = 64 << 10

// These match a credential inside a larger value, as their first group.
var (
	passwordInURL   = regexp.MustCompile(`://[^:/@\s]*:([^@\s]+)@`)
	passwordSetting = regexp.MustCompile(`(?i)(?:pass(?:word|wd|phrase)?|pwd|token)` + settingValue)
	// keySetting often matches the name of a Secret, or of one of its keys.
	keySetting = regexp.MustCompile(`(?i)(?:secret|key|auth)` + settingValue)
)

const settingValue = `["']?[ \t]*[:=][ \t]*["']?([^\s"',;&]+)`

var (
	longWord = regexp.MustCompile(`[\w+-]{10,}`)
	mixed    = regexp.MustCompile(`\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]`)
)

// credentialsIn returns the parts that a template may pick out of a URL or a file of settings.
func credentialsIn(value string) (passwords, others Values) {
	if len(value) > maxParsed {
		return nil, nil
	}
	passwords = slices.Concat(firstGroups(passwordInURL, value), firstGroups(passwordSetting, value))
	return passwords, slices.Concat(firstGroups(keySetting, value), RandomWords(value))
}

// RandomWords returns the long words in text that mix letters and digits, as generated credentials do.
func RandomWords(text string) Values {
	return slices.DeleteFunc(longWord.FindAllString(text, -1), func(word string) bool { return !mixed.MatchString(word) })
}

func firstGroups(pattern *regexp.Regexp, text string) (groups Values) {
	for _, found := range pattern.FindAllStringSubmatch(text, -1) {
		groups = append(groups, found[1])
	}
	return groups
}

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
