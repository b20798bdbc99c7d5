// Package redact keeps secret values and control characters out of text that people will read.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Hidden stands in for a secret value.
const Hidden = "(hidden)"

// shortest is the length below which a value is hidden only where it stands alone or in quotes.
// Hiding every "1" in a message would give the value away, and ruin the message.
const shortest = 4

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

// Text hides each value in text, also where it is quoted, in base64, or cut into lines.
func (v Values) Text(text string) string {
	var forms []string
	for _, value := range v {
		switch {
		case value == "":
			continue
		case value == text:
			return Hidden
		case len(value) < shortest:
			forms = append(forms, strconv.Quote(value), "'"+value+"'", base64.StdEncoding.EncodeToString([]byte(value)))
			continue
		}
		inJSON, _ := json.Marshal(value) // A string always marshals.
		quoted := strconv.Quote(value)
		forms = append(forms, value, quoted[1:len(quoted)-1], string(inJSON[1:len(inJSON)-1]), base64.RawStdEncoding.EncodeToString([]byte(value)))
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= 2*shortest {
				forms = append(forms, line)
			}
		}
	}
	forms = slices.DeleteFunc(forms, func(form string) bool { return !strings.Contains(text, form) })
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, Hidden)
	}
	return strings.NewReplacer(pairs...).Replace(text)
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
