package signature

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// sshSigner is a line of an allowed_signers file, as ssh-keygen(1) describes it, or of a .pub file.
type sshSigner struct {
	key ssh.PublicKey
	// principals bound whom an authority may certify. As in git, they are not compared with a commit's author.
	principals, namespaces string
	authority              bool
	after, before          time.Time
}

var (
	principalsField = regexp.MustCompile(`^(?:"([^"]*)"|(\S+))\s+(.*)$`)
	// optionLike matches the start of a line that lacks its principals, or is from a known_hosts file.
	optionLike = regexp.MustCompile(`^(?i:@|cert-authority\b|namespaces=|valid-after=|valid-before=)`)

	errNoKey = errors.New("this is no public key; expected a PGP key, or a line of an SSH .pub or allowed_signers file")
)

func (k *Keys) addSSH(line string) error {
	if optionLike.MatchString(line) {
		return errors.New("the line must start with an address or with the key's type; to revoke a key, remove its line")
	}
	signer := sshSigner{principals: "*", namespaces: "*"}
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil || len(options) > 0 {
		fields := principalsField.FindStringSubmatch(line)
		if fields == nil {
			return errNoKey
		}
		signer.principals = fields[1] + fields[2]
		if key, _, options, _, err = ssh.ParseAuthorizedKey([]byte(fields[3])); err != nil {
			return errNoKey
		}
	}
	signer.key = key
	for _, option := range options {
		if err := signer.set(option); err != nil {
			return err
		}
	}
	k.ssh = append(k.ssh, signer)
	return nil
}

func (s *sshSigner) set(option string) (err error) {
	name, value, _ := strings.Cut(option, "=")
	value = strings.Trim(value, `"`)
	switch name = strings.ToLower(name); name {
	case "cert-authority":
		s.authority = true
	case "namespaces":
		s.namespaces = value
	case "valid-after":
		s.after, err = parseDate(name, value)
	case "valid-before":
		s.before, err = parseDate(name, value)
	default:
		err = errors.New("unknown option; there are cert-authority, namespaces, valid-after and valid-before, and addresses are joined by commas without spaces")
	}
	return err
}

// parseDate takes a time without a zone for UTC, so that the hub and all agents agree.
func parseDate(option, value string) (time.Time, error) {
	value = strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(value), "Z"), "UTC")
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if date, err := time.Parse(layout, value); err == nil && date.Unix() >= 0 {
			return date, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s must be YYYYMMDD or YYYYMMDDHHMM[SS]", option)
}

// vouchesFor reports whether the line is about a key, at whatever time.
func (s sshSigner) vouchesFor(key ssh.PublicKey) bool {
	if !matches(s.namespaces, gitNamespace) {
		return false
	}
	if !s.authority {
		return bytes.Equal(key.Marshal(), s.key.Marshal())
	}
	certificate, ok := key.(*ssh.Certificate)
	return ok && certificate.CertType == ssh.UserCert && bytes.Equal(certificate.SignatureKey.Marshal(), s.key.Marshal()) &&
		slices.ContainsFunc(certificate.ValidPrincipals, func(principal string) bool { return matches(s.principals, principal) })
}

// isValid reports whether a key that the line vouches for could sign at a time, which is zero if it is unknown.
func (s sshSigner) isValid(key ssh.PublicKey, at time.Time) bool {
	if !s.after.IsZero() && at.Before(s.after) || !s.before.IsZero() && (at.IsZero() || at.After(s.before)) {
		return false
	}
	certificate, ok := key.(*ssh.Certificate)
	if !ok || !s.authority {
		return true
	}
	checker := ssh.CertChecker{Clock: func() time.Time { return at }}
	return checker.CheckCert(certificate.ValidPrincipals[0], certificate) == nil // It checks the authority's signature too.
}

// matches applies a list of patterns as in ssh_config(5): one must match, and no negated one.
func matches(patterns, name string) (found bool) {
	for pattern := range strings.SplitSeq(patterns, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
		if ok, _ := regexp.MatchString("^(?s:"+expression+")$", name); ok { // Quoted text always compiles.
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}
