package yamlfile

import (
	"encoding/base64"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var decimal = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)

// scalar gives a node the meaning that it has for kubectl, which reads YAML 1.1 and turns it into
// JSON: "yes" is true, 0644 is octal, 1.0 is an integer, and a date is a string.
func scalar(node *yaml.Node) (any, error) {
	if node.Style&yaml.TaggedStyle == 0 {
		if node.Style != 0 {
			return node.Value, nil
		}
		return plain(node.Value)
	}
	switch node.Tag {
	case "!!str", "!!timestamp":
		return node.Value, nil
	case "!!int", "!!float", "!!bool", "!!null":
		return plain(node.Value)
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), ""))
		if err != nil {
			return nil, errors.New("the !!binary value is not base64")
		}
		return string(data), nil
	}
	return nil, errors.New(`the value has a YAML tag, which Kubernetes would drop; quote a value that starts with "!"`)
}

func plain(text string) (any, error) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil, nil
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
		return true, nil
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
		return false, nil
	case ".nan", ".NaN", ".NAN", ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf", "-.INF":
		return nil, errors.New("the value is not a finite number; quote it if it is text")
	}
	digits := text
	switch c := text[0]; {
	case c == '+', c == '-', '0' <= c && c <= '9':
		digits = strings.ReplaceAll(text, "_", "")
	case c != '.':
		return text, nil
	}
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return n, nil
	}
	if n, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return float64(n), nil
	}
	if text[0] == '.' || decimal.MatchString(digits) {
		if f, err := strconv.ParseFloat(digits, 64); err == nil {
			return number(f), nil
		}
	}
	return text, nil
}

// number returns a whole number as the integer that its shortest decimal spelling gives.
func number(f float64) any {
	if f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
		if n, err := strconv.ParseInt(strconv.FormatFloat(f, 'f', -1, 64), 10, 64); err == nil {
			return n
		}
	}
	return f
}

// asText spells a scalar as kubectl does when it is the key of a mapping.
func asText(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case bool:
		return strconv.FormatBool(value)
	case int64:
		return strconv.FormatInt(value, 10)
	case float64:
		return strconv.FormatFloat(value, 'g', -1, 32)
	}
	return "null"
}

// Describe names the type of a value for a message, as in "a number".
func Describe(value any) string {
	switch value.(type) {
	case nil:
		return "empty"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case []any:
		return "a list"
	case map[string]any:
		return "a mapping"
	}
	return "a number"
}
