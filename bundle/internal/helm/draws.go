package helm

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// Draws notes what the random and time functions return during one render, and can make them
// return what they did in an earlier one. Both maps hold JSON, by function and arguments, in the order of the calls.
type Draws struct {
	Earlier, Made map[string][]json.RawMessage
	// Later is added to the time that now returns.
	Later time.Duration
}

var drawingFuncs = sync.OnceValue(func() template.FuncMap {
	all, drawing := sprig.TxtFuncMap(), template.FuncMap{}
	for _, name := range []string{
		"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle",
		"bcrypt", "htpasswd", "encryptAES", "genPrivateKey", "genCA", "genCAWithKey", "genSelfSignedCert",
		"genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey", "ago",
	} {
		drawing[name] = all[name]
	}
	return drawing
})

// Funcs returns replacements for the Sprig functions whose result differs from call to call.
func (d *Draws) Funcs() template.FuncMap {
	if d.Made == nil {
		d.Made = map[string][]json.RawMessage{}
	}
	funcs := template.FuncMap{
		"now":  d.noted("now", func() time.Time { return time.Now().Add(d.Later) }),
		"keys": sortedKeys, "values": sortedValues,
	}
	for name, draw := range drawingFuncs() {
		funcs[name] = d.noted(name, draw)
	}
	return funcs
}

// noted wraps a function that returns one value, and perhaps an error. A new value passes through
// JSON too, so that a template sees exactly what it will see when the value is repeated.
func (d *Draws) noted(name string, draw any) any {
	signature := reflect.TypeOf(draw)
	return reflect.MakeFunc(signature, func(arguments []reflect.Value) []reflect.Value {
		key := callKey(name, arguments)
		var value json.RawMessage
		if earlier, position := d.Earlier[key], len(d.Made[key]); position < len(earlier) {
			value = earlier[position]
		} else {
			results := reflect.ValueOf(draw).Call(arguments)
			if len(results) > 1 && !results[1].IsNil() {
				return results
			}
			value, _ = json.Marshal(results[0].Interface()) // Each result is plain data.
		}
		d.Made[key] = append(d.Made[key], value)
		result := reflect.New(signature.Out(0))
		if err := json.Unmarshal(value, result.Interface()); err != nil {
			panic("the recorded value cannot be read") // The template reports it as an error of this call.
		}
		return []reflect.Value{result.Elem(), reflect.Zero(reflect.TypeFor[error]())}[:signature.NumOut()]
	}).Interface()
}

func callKey(name string, arguments []reflect.Value) string {
	digest := sha256.New()
	for _, argument := range arguments {
		text, _ := json.Marshal(argument.Interface()) // The function itself refuses what is not plain data.
		digest.Write(append(text, '\n'))
	}
	return fmt.Sprintf("%s %.8x", name, digest.Sum(nil))
}

// Repeated reports whether the render used any of the earlier values.
func (d *Draws) Repeated() bool {
	for key := range d.Made {
		if len(d.Earlier[key]) > 0 {
			return true
		}
	}
	return false
}

// Exceeded reports whether any call had no earlier value to return.
func (d *Draws) Exceeded() bool {
	for key, made := range d.Made {
		if len(made) > len(d.Earlier[key]) {
			return true
		}
	}
	return false
}

// Shifted reports whether a call may have got another's value, because some of its like were added or left out.
func (d *Draws) Shifted() bool {
	for key, made := range d.Made {
		if earlier := d.Earlier[key]; len(earlier) > 0 && len(earlier) != len(made) {
			return true
		}
	}
	return false
}

// sortedKeys and sortedValues replace Sprig's keys and values, whose order is random.
func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}
