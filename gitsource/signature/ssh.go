package signature

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	sshMagic = "SSHSIG"
	// gitNamespace keeps a signature that was made for another purpose from passing as git's.
	gitNamespace = "git"
)

// sshSignature is the format in OpenSSH's PROTOCOL.sshsig, after the magic.
type sshSignature struct {
	Version                   uint32
	PublicKey                 []byte
	Namespace, Reserved, Hash string
	Signature                 []byte
}

// sshMessage is what the key signs, after the magic.
type sshMessage struct {
	Namespace, Reserved, Hash string
	Digest                    []byte
}

// verifySSH judges the key at the date of the commit or the tag, as git does.
func (k *Keys) verifySSH(s signed, made time.Time) error {
	key, err := sshKeyOf(s)
	if err != nil {
		return err
	}
	plain := key
	if certificate, ok := key.(*ssh.Certificate); ok {
		plain = certificate.Key
	}
	verdict := ErrUnknownKey
	for _, signer := range k.ssh {
		switch {
		case !signer.vouchesFor(key):
		case signer.isValid(key, made):
			return nil
		default:
			verdict = ErrExpired
		}
	}
	return fmt.Errorf("%w (SSH key %s)", verdict, ssh.FingerprintSHA256(plain))
}

// sshKeyOf returns the key that signed the payload for git, whether it is trusted or not.
func sshKeyOf(s signed) (ssh.PublicKey, error) {
	block, _ := pem.Decode(s.signature)
	if block == nil {
		return nil, errUnreadable
	}
	var outer sshSignature
	var inner ssh.Signature
	body, ok := bytes.CutPrefix(block.Bytes, []byte(sshMagic))
	if !ok || ssh.Unmarshal(body, &outer) != nil || outer.Version != 1 || ssh.Unmarshal(outer.Signature, &inner) != nil {
		return nil, errUnreadable
	}
	key, err := ssh.ParsePublicKey(outer.PublicKey)
	if err != nil {
		return nil, errUnreadable
	}
	message := sshMessage{Namespace: gitNamespace, Hash: outer.Hash}
	switch outer.Hash {
	case "sha256":
		message.Digest = new(sha256.Sum256(s.payload))[:]
	case "sha512":
		message.Digest = new(sha512.Sum512(s.payload))[:]
	default:
		return nil, errUnreadable
	}
	switch {
	case outer.Namespace != gitNamespace:
		return nil, fmt.Errorf("%w: it was not made for git", ErrInvalid)
	case inner.Format == ssh.KeyAlgoRSA, inner.Format == "ssh-dss":
		return nil, fmt.Errorf("%w: it uses SHA-1", ErrInvalid)
	case key.Verify(slices.Concat([]byte(sshMagic), ssh.Marshal(message)), &inner) != nil:
		return nil, ErrInvalid
	}
	return key, nil
}
