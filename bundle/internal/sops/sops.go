// Package sops reads the files that the sops program encrypts with age keys.
//
// Such a file keeps its keys and its structure. Each secret value is encrypted by itself with one
// data key, and is bound to its path. The metadata holds the data key, encrypted for each recipient,
// and a MAC over the values in their order. No error of this package quotes a value or a key.
package sops

import (
	"bytes"
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// File is an encrypted file. It can be opened once, by Decrypt or by Blank.
type File struct {
	// Objects says that the file holds Kubernetes objects, and Binary that it was encrypted as one value.
	Objects, Binary bool
	// Escape, if set, changes each decrypted string on its way into the text, unless that is the whole file.
	Escape func(string) string
	// KeepLines puts objects on the lines that they have in the encrypted file, for messages to name.
	KeepLines bool

	name string
	// parts has one entry, unless files that were encrypted one by one have been joined.
	parts []*part
	// text writes the file from its values, once they are set.
	text func() ([]byte, error)
}

// part is the values that one MAC covers.
type part struct {
	metadata metadata
	values   []value
}

// value is a scalar or a comment.
type value struct {
	// text is an envelope, or a value that is not encrypted as the MAC spells it.
	text string
	path []string
	line int
	// comment is set for a comment that is not an item of a list. The MAC covers none.
	comment bool
	// names says that the value is an object's apiVersion, kind, name or namespace.
	names bool
	// set puts something in the envelope's place.
	set func(scalar)
}

// Plain is a decrypted file.
type Plain struct {
	Text []byte
	// Values are the strings and numbers that were encrypted, except those that name an object.
	Values redact.Values
}

// Placeholder stands for an encrypted string where there is no key.
const Placeholder = "(encrypted)"

var (
	dotenvMark = regexp.MustCompile(`(?m)^sops_(mac|lastmodified)=`)
	iniMark    = regexp.MustCompile(`(?m)^\[sops\]\s*$`)
	treeMark   = regexp.MustCompile(`(?m)^["']?sops["']?[ \t]*:|"sops"\s*:\s*\{`)
	// operatorKind matches the kinds whose operators decrypt them on the cluster.
	operatorKind = regexp.MustCompile(`(?i)^\w*SopsSecret$`)
	operatorLine = regexp.MustCompile(`(?im)^kind: *["']?\w*SopsSecret\b`)
)

// Parse returns nil for a file that sops has not encrypted, or that is for an operator to decrypt.
func Parse(name string, data []byte, limits yamlfile.Limits) (*File, error) {
	isUTF16 := bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
	if !isUTF16 && !bytes.Contains(data, []byte(envelopeStart)) {
		return nil, nil
	}
	text, err := yamlfile.Text(name, data)
	if err != nil {
		text = data
	}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	var parse func(*File, []byte, yamlfile.Limits) error
	switch {
	case !bytes.Contains(text, []byte(envelopeStart)):
		return nil, nil
	case dotenvMark.Match(text):
		parse = (*File).parseDotenv
	case iniMark.Match(text):
		parse = (*File).parseINI
	case treeMark.Match(text):
		parse = (*File).parseTree
	default:
		return nil, nil
	}
	f := &File{name: name}
	if err == nil {
		err = parse(f, text, limits)
	}
	if err != nil || len(f.parts) == 0 {
		return nil, err
	}
	return f, nil
}

// ErrMAC means that a file is not as sops wrote it.
var ErrMAC = errors.New("the file was changed without sops; restore it, and make the change with 'sops edit'")

// Decrypt returns the file as "sops decrypt" would. It calls keys only if the file has age recipients.
func (f *File) Decrypt(keys func() (Keys, error)) (Plain, error) {
	var plain Plain
	for _, p := range f.parts {
		key, err := p.metadata.dataKey(keys)
		if err != nil {
			return Plain{}, &yamlfile.Error{File: f.name, Err: err}
		}
		values, err := f.decryptPart(p, key)
		if err != nil {
			return Plain{}, err
		}
		plain.Values = append(plain.Values, values...)
	}
	var err error
	plain.Text, err = f.write()
	return plain, err
}

func (f *File) decryptPart(p *part, key dataKey) (values redact.Values, err error) {
	mac := p.metadata.newMAC()
	for _, v := range p.values {
		if v.comment {
			v.set(key.openComment(v.text, v.path))
			continue
		}
		if !strings.HasPrefix(v.text, envelopeStart) {
			if !p.metadata.MACOnlyEncrypted {
				mac.Write([]byte(v.text))
			}
			continue
		}
		s, err := key.open(v.text, pathData(v.path))
		if err != nil {
			return nil, yamlfile.Errorf(f.name, v.line, "sops: the value of %s cannot be decrypted: %w", strings.Join(v.path, "."), ErrMAC)
		}
		if s.kind != kindComment {
			mac.Write([]byte(s.inMAC()))
		}
		spellings := s.spellings()
		if !f.Objects { // A Secret's data is hidden as that of any Secret.
			spellings = append(spellings, s.decoded()...)
		}
		if s.kind == kindString && f.Escape != nil && !f.Binary {
			s.text = f.Escape(s.text)
			spellings = slices.Compact(append(spellings, s.spellings()...)) // An error may quote it as it is in the text.
		}
		if !v.names {
			values = append(values, spellings...)
		}
		v.set(s)
	}
	if !p.metadata.matches(mac, key) {
		return nil, yamlfile.Errorf(f.name, 0, "sops: the MAC does not match: %w", ErrMAC)
	}
	return values, nil
}

// Blank returns the file with Placeholder, 0 or false for each encrypted value. It leaves out an
// object whose kind or name is encrypted.
func (f *File) Blank() ([]byte, error) {
	if err := f.CheckRecipients(); err != nil {
		return nil, err
	}
	for _, p := range f.parts {
		for _, v := range p.values {
			if !strings.HasPrefix(v.text, envelopeStart) {
				continue
			}
			e, ok := parseEnvelope(v.text)
			if !ok && !v.comment {
				return nil, yamlfile.Errorf(f.name, v.line, "sops: the value of %s is damaged: %w", strings.Join(v.path, "."), ErrMAC)
			}
			v.set(scalar{kind: e.kind, text: blanks[e.kind], blank: true})
		}
	}
	return f.write()
}

func (f *File) write() ([]byte, error) {
	text, err := f.text()
	if err != nil { // The encoder's own message may quote a value.
		return nil, yamlfile.Errorf(f.name, 0, "sops: the decrypted file cannot be written out")
	}
	return text, nil
}

// IsForOperator reports whether objects of a kind are meant to reach the cluster encrypted.
func IsForOperator(kind string) bool { return operatorKind.MatchString(kind) }

var envelopeStartInBase64 = base64.StdEncoding.EncodeToString([]byte(envelopeStart))

// IsEnvelope reports whether text is one encrypted value, as it is or in base64.
func IsEnvelope(text string) bool {
	if strings.HasPrefix(text, envelopeStartInBase64) {
		decoded, _ := base64.StdEncoding.DecodeString(text) // What is not base64 is no envelope.
		text = string(decoded)
	}
	_, ok := parseEnvelope(text)
	return ok
}

// CheckRecipients returns ErrKeyType if no age keys could decrypt the file.
func (f *File) CheckRecipients() error {
	for _, p := range f.parts {
		if err := p.metadata.checkRecipients(); err != nil {
			return &yamlfile.Error{File: f.name, Err: err}
		}
	}
	return nil
}

// Fingerprint returns a text that is in this file and in no other.
func (f *File) Fingerprint() string { return f.parts[0].metadata.MAC }

// Whole returns a decrypted text as a value to hide. Records are JSON, which would spoil other bytes than UTF-8.
func Whole(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return base64.StdEncoding.EncodeToString([]byte(text))
}
