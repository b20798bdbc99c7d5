// Package redact takes secret values out of the messages of libraries that quote their input.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	mask = "[redacted]"
	// Values shorter than this are hidden only where they stand alone, not inside a word.
	shortest = 6
)

// Leaves returns the strings and numbers in a tree of maps and lists, as text.
func Leaves(value any) []string {
	var leaves []string
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			leaves = append(leaves, Leaves(field)...)
		}
	case []any:
		for _, item := range value {
			leaves = append(leaves, Leaves(item)...)
		}
	case float64:
		leaves = []string{strconv.FormatFloat(value, 'f', -1, 64), fmt.Sprint(value)}
	case int64, string:
		leaves = []string{fmt.Sprint(value)}
	}
	return slices.DeleteFunc(leaves, func(leaf string) bool { return leaf == "" })
}

// Error returns err if its text holds no secret, and otherwise a new error that wraps nothing.
func Error(err error, secrets []string) error {
	if err == nil {
		return nil
	}
	if text := Text(err.Error(), secrets); text != err.Error() {
		return errors.New(text)
	}
	return err
}

// Text hides each secret: as it is, quoted, in base64, and line by line.
func Text(text string, secrets []string) string {
	var forms []string
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		asJSON, _ := json.Marshal(secret) // A string always encodes.
		forms = append(forms, secret, quoted[1:len(quoted)-1], string(asJSON[1:len(asJSON)-1]),
			strings.ReplaceAll(secret, "'", "''"), strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`),
			base64.StdEncoding.EncodeToString([]byte(secret)))
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortest {
				forms = append(forms, line)
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), strings.Compare(a, b)) })
	for _, form := range slices.Compact(forms) {
		if form != "" {
			text = hide(text, form)
		}
	}
	return text
}

func hide(text, secret string) string {
	if len(secret) >= shortest {
		return strings.ReplaceAll(text, secret, mask)
	}
	parts := strings.Split(text, secret)
	var out strings.Builder
	out.WriteString(parts[0])
	for i, after := range parts[1:] {
		if before := parts[i]; before != "" && inWord(before[len(before)-1]) || after != "" && inWord(after[0]) {
			out.WriteString(secret)
		} else {
			out.WriteString(mask)
		}
		out.WriteString(after)
	}
	return out.String()
}

func inWord(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
