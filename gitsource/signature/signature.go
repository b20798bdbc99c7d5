// Package signature checks the SSH and PGP signatures of git commits and tags. It needs no git, gpg or
// ssh-keygen program, and does no I/O.
package signature

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Reasons for a refusal, to test for with errors.Is. Each reads on from the name of a commit or a tag.
var (
	ErrUnsigned   = errors.New("is not signed")
	ErrUnknownKey = errors.New("is signed by a key that is not trusted")
	ErrExpired    = errors.New("is signed by a key outside its period of validity")
	ErrRevoked    = errors.New("is signed by a revoked key")
	ErrInvalid    = errors.New("has an invalid signature")
	ErrMisplaced  = errors.New("was signed for something else")
)

var errUnreadable = fmt.Errorf("%w: it cannot be read", ErrInvalid)

const (
	pgpStart  = "-----BEGIN PGP SIGNATURE-----"
	sshStart  = "-----BEGIN SSH SIGNATURE-----"
	x509Start = "-----BEGIN SIGNED MESSAGE-----"
)

// signed is a git object, taken apart.
type signed struct {
	payload, signature []byte
}

// VerifyCommit returns nil if one of the keys signed a commit object, and its signed part names tree.
func (k *Keys) VerifyCommit(object []byte, tree string, now time.Time) error {
	s := splitCommit(object)
	if err := k.verify(s, s.date("committer"), now); err != nil {
		return err
	}
	if s.header("tree") != tree {
		return fmt.Errorf("%w: other files", ErrMisplaced)
	}
	return nil
}

// VerifyTag returns nil if one of the keys signed a tag object under that name, for that commit.
// Anyone who may push can file a signed tag under another name, as git does not compare the two.
func (k *Keys) VerifyTag(object []byte, name, commit string, now time.Time) error {
	s := splitTag(object)
	if err := k.verify(s, s.date("tagger"), now); err != nil {
		return err
	}
	if own := s.header("tag"); own != name {
		return fmt.Errorf("%w: the name %.100q", ErrMisplaced, own)
	}
	if kind, target := s.header("type"), s.header("object"); kind != "commit" || target != commit {
		return fmt.Errorf("%w: the object %.40q", ErrMisplaced, target)
	}
	return nil
}

func (k *Keys) verify(s signed, made, now time.Time) error {
	switch {
	case len(s.signature) == 0:
		return ErrUnsigned
	case bytes.HasPrefix(s.signature, []byte(sshStart)):
		return k.verifySSH(s, made)
	case bytes.HasPrefix(s.signature, []byte(pgpStart)):
		return k.verifyPGP(s, now)
	}
	return fmt.Errorf("%w: only SSH and PGP signatures are supported", ErrInvalid)
}

// splitCommit works on the bytes, because decoding and encoding a commit does not always give them back.
func splitCommit(object []byte) (s signed) {
	var field []byte
	for rest := object; len(rest) > 0; {
		if rest[0] == '\n' {
			s.payload = append(s.payload, rest...)
			break
		}
		line := rest
		if end := bytes.IndexByte(rest, '\n'); end >= 0 {
			line = rest[:end+1]
		}
		rest = rest[len(line):]
		name, value, _ := bytes.Cut(line, []byte(" "))
		if len(name) > 0 { // Otherwise the line continues a field.
			field = name
		}
		switch string(field) {
		case "gpgsig":
			s.signature = append(s.signature, value...)
		case "gpgsig-sha256": // It signs the commit's twin in a SHA-256 repository.
		default:
			s.payload = append(s.payload, line...)
		}
	}
	return s
}

// splitTag takes the last signature, since the message may quote one.
func splitTag(object []byte) signed {
	start := -1
	for _, marker := range []string{pgpStart, sshStart, x509Start} {
		start = max(start, bytes.LastIndex(object, []byte("\n"+marker)))
	}
	if start < 0 {
		return signed{payload: object}
	}
	return signed{payload: object[:start+1], signature: object[start+1:]}
}

// header returns the first signed field of a name.
func (s signed) header(name string) string {
	headers, _, _ := bytes.Cut(s.payload, []byte("\n\n"))
	for line := range strings.SplitSeq(string(headers), "\n") {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			return value
		}
	}
	return ""
}

// date returns the time in a field such as "committer Name <address> 1700000000 +0100", or the zero time.
func (s signed) date(name string) time.Time {
	value := s.header(name)
	text, _, _ := strings.Cut(strings.TrimSpace(value[strings.LastIndexByte(value, '>')+1:]), " ")
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil || seconds <= 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}
