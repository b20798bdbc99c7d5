package signature

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Keys are the public keys whose signatures count. They are safe for concurrent use.
type Keys struct {
	ssh []sshSigner
	pgp openpgp.EntityList
}

var errPrivate = errors.New("this is a private key; give the public one")

// ParseKeys reads files by name. Each holds PGP public keys, armored or not, or lines as in an SSH .pub
// or allowed_signers file. Anything else is an error, which never quotes a file. So is the lack of any key.
func ParseKeys(files map[string][]byte) (*Keys, error) {
	k := &Keys{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := k.addFile(name, files[name]); err != nil {
			return nil, err
		}
	}
	if len(k.ssh)+len(k.pgp) == 0 {
		return nil, errors.New("there is no public key; add a PGP key, an SSH .pub file or an allowed_signers file")
	}
	return k, nil
}

func (k *Keys) addFile(name string, content []byte) error {
	if isBinaryPGP(content) {
		if err := k.addPGP(bytes.NewReader(content)); err != nil {
			return &yamlfile.Error{File: name, Err: err}
		}
		return nil
	}
	text, err := yamlfile.Text(name, content)
	if err != nil {
		return err
	}
	lines := strings.Split(string(text), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	for i := 0; i < len(lines); i++ {
		line, number := lines[i], i+1
		switch {
		case line == "" || line[0] == '#':
		case line == pgpKeyStart:
			length := slices.Index(lines[i:], pgpKeyEnd)
			if length < 0 {
				return yamlfile.Errorf(name, number, "the PGP key is cut short; copy it up to its END line")
			}
			err = k.addArmoredPGP(strings.Join(lines[i:i+length+1], "\n"))
			i += length
		case strings.HasPrefix(line, "-----BEGIN") && strings.Contains(line, "PRIVATE KEY"):
			err = errPrivate
		case strings.HasPrefix(line, "---- BEGIN SSH2"):
			err = errors.New("this key is in PuTTY's form; convert it with ssh-keygen -i")
		default:
			err = k.addSSH(line)
		}
		if err != nil {
			return &yamlfile.Error{File: name, Line: number, Err: err}
		}
	}
	return nil
}
