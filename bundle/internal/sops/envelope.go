package sops

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/plumbline-gitops/plumbline/internal/redact"
)

const envelopeStart = "ENC[AES256_GCM,"

// kind is the type of an encrypted value.
type kind string

const (
	kindString  kind = "str"
	kindBytes   kind = "bytes"
	kindInt     kind = "int"
	kindFloat   kind = "float"
	kindBool    kind = "bool"
	kindTime    kind = "time"
	kindComment kind = "comment"
)

var blanks = map[kind]string{kindString: Placeholder, kindBytes: Placeholder, kindTime: Placeholder, kindInt: "0", kindFloat: "0", kindBool: "false"}

// envelope is one encrypted value.
type envelope struct {
	// sealed is the ciphertext, followed by its tag.
	sealed, iv []byte
	kind       kind
}

var envelopePattern = regexp.MustCompile(`^ENC\[AES256_GCM,data:([^,]*),iv:([^,]+),tag:([^,]+),type:(str|bytes|int|float|bool|time|comment)\]$`)

func parseEnvelope(text string) (envelope, bool) {
	if !strings.HasPrefix(text, envelopeStart) {
		return envelope{}, false
	}
	fields := envelopePattern.FindStringSubmatch(text)
	if fields == nil {
		return envelope{}, false
	}
	data, dataErr := base64.StdEncoding.DecodeString(fields[1])
	iv, ivErr := base64.StdEncoding.DecodeString(fields[2])
	tag, tagErr := base64.StdEncoding.DecodeString(fields[3])
	return envelope{sealed: append(data, tag...), iv: iv, kind: kind(fields[4])}, errors.Join(dataErr, ivErr, tagErr) == nil
}

// scalar is a decrypted value, spelled as YAML and JSON would if it is no string.
type scalar struct {
	kind kind
	text string
	// blank means that text only stands in for the value.
	blank bool
}

func (s scalar) inMAC() string {
	if s.kind == kindBool {
		return strings.ToUpper(s.text[:1]) + s.text[1:]
	}
	return s.text
}

// spellings returns what there is to hide of the value. Helm prints a large number with an exponent, and rounds it.
func (s scalar) spellings() redact.Values {
	switch s.kind {
	case kindBool, kindComment:
		return nil
	case kindInt, kindFloat:
		number, _ := strconv.ParseFloat(s.text, 64) // It was checked when it was decrypted.
		spellings := append(redact.Of(number), s.text)
		if s.kind == kindInt {
			spellings = append(spellings, strconv.FormatFloat(number, 'f', 0, 64))
		}
		return spellings
	default:
		return redact.Of(Whole(s.text))
	}
}

// decoded returns the text that a string holds in base64, which a chart may decode.
func (s scalar) decoded() redact.Values {
	text, err := base64.StdEncoding.DecodeString(s.text)
	isText := utf8.Valid(text) && !bytes.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
	if s.kind != kindString || err != nil || !isText {
		return nil
	}
	return redact.Of(string(text))
}

// dataKey encrypts all values of a file.
type dataKey []byte

// pathData is the additional data that binds a value to its place.
func pathData(path []string) string { return strings.Join(path, ":") + ":" }

var errEnvelope = errors.New("not an encrypted value")

func (k dataKey) open(text, additional string) (scalar, error) {
	e, ok := parseEnvelope(text)
	if !ok {
		return scalar{}, errEnvelope
	}
	block, err := aes.NewCipher(k)
	if err != nil {
		return scalar{}, err
	}
	gcm, err := cipher.NewGCMWithNonceSize(block, len(e.iv))
	if err != nil {
		return scalar{}, err
	}
	plain, err := gcm.Open(nil, e.iv, e.sealed, []byte(additional))
	if err != nil {
		return scalar{}, err
	}
	return newScalar(e.kind, string(plain))
}

// newScalar checks the text against its kind, which nothing authenticates.
func newScalar(k kind, text string) (s scalar, err error) {
	switch k {
	case kindBytes:
		k = kindString
	case kindInt:
		if _, err = strconv.ParseInt(text, 10, 64); err != nil {
			_, err = strconv.ParseUint(text, 10, 64)
		}
	case kindFloat:
		var number float64
		number, err = strconv.ParseFloat(text, 64)
		text = strconv.FormatFloat(number, 'f', -1, 64)
	case kindBool:
		var truth bool
		truth, err = strconv.ParseBool(text)
		text = strconv.FormatBool(truth)
	case kindTime:
		_, err = time.Parse(time.RFC3339Nano, text)
	case kindString, kindComment:
	}
	return scalar{kind: k, text: text}, err
}

// openComment returns a blank for a comment that it cannot decrypt. A comment is bound to the mapping that
// it was in, and a parser may take it for part of one further down.
func (k dataKey) openComment(text string, path []string) scalar {
	for n := len(path); n >= 0; n-- {
		if s, err := k.open(text, pathData(path[:n])); err == nil && s.kind == kindComment {
			return s
		}
	}
	return scalar{kind: kindComment, blank: true}
}
