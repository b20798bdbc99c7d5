package signature

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

const (
	pgpKeyStart = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	pgpKeyEnd   = "-----END PGP PUBLIC KEY BLOCK-----"
	// clockSkew is how far a signer's clock may be ahead. A signature from the future counts as expired.
	clockSkew = time.Hour
)

var errUnreadablePGP = errors.New("the PGP key cannot be read; export it with gpg --armor --export, after importing any revocation certificate")

// surviveParser, when deferred, turns a panic into a failure. go-crypto 1.4.1 indexes past the end of some
// empty subpackets, and one malformed commit must not end the process.
func surviveParser(err *error, failure error) {
	if recover() != nil {
		*err = failure
	}
}

// isBinaryPGP recognises the header of a public or a secret key packet, in the old format and the new.
func isBinaryPGP(content []byte) bool {
	return len(content) > 0 && slices.Contains([]byte{0x94, 0x95, 0x96, 0x98, 0x99, 0x9a, 0xc5, 0xc6}, content[0])
}

func (k *Keys) addArmoredPGP(text string) error {
	block, err := armor.Decode(strings.NewReader(text))
	if err != nil {
		return errUnreadablePGP
	}
	return k.addPGP(block.Body)
}

// addPGP does not use openpgp.ReadKeyRing, which silently skips what it cannot read. That may be a revocation.
func (k *Keys) addPGP(content io.Reader) (err error) {
	defer surviveParser(&err, errUnreadablePGP)
	packets := packet.NewReader(content)
	for first := true; ; first = false {
		entity, err := openpgp.ReadEntity(packets)
		switch {
		case errors.Is(err, io.EOF) && !first:
			return nil
		case err != nil:
			return errUnreadablePGP
		case entity.PrivateKey != nil:
			return errPrivate
		}
		k.pgp = append(k.pgp, entity)
	}
}

// verifyPGP judges the key as it is now, as gpg does. Of several copies of one key, a revoked one
// outweighs the rest, and a prolonged one an expired one.
func (k *Keys) verifyPGP(s signed, now time.Time) (err error) {
	defer surviveParser(&err, errUnreadable)
	raw, sig := readPGPSignature(s.signature)
	if sig == nil {
		return errUnreadable
	}
	id := fmt.Sprintf("PGP key %016X", *sig.IssuerKeyId)
	if sig.Hash == crypto.SHA1 || sig.Hash == crypto.MD5 || sig.Hash == crypto.RIPEMD160 {
		return fmt.Errorf("%w: it uses %s; sign with SHA-256", ErrInvalid, sig.Hash)
	}
	if sig.CreationTime.After(now) && sig.CreationTime.Sub(now) < clockSkew {
		now = sig.CreationTime
	}
	config := &packet.Config{Time: func() time.Time { return now }}
	verdict := fmt.Errorf("%w (%s)", ErrUnknownKey, id)
	for _, key := range k.pgp.KeysById(*sig.IssuerKeyId) {
		_, err := openpgp.CheckDetachedSignature(openpgp.EntityList{key.Entity}, bytes.NewReader(s.payload), bytes.NewReader(raw), config)
		switch {
		case errors.Is(err, pgperrors.ErrKeyRevoked), key.Entity.Revoked(now), key.Revoked(now):
			return fmt.Errorf("%w (%s)", ErrRevoked, id)
		case err == nil, verdict == nil:
			verdict = nil
		case errors.Is(err, pgperrors.ErrKeyExpired):
			verdict = fmt.Errorf("%w (%s has expired)", ErrExpired, id)
		case errors.Is(err, pgperrors.ErrSignatureExpired):
			verdict = fmt.Errorf("%w: it has expired, or is dated in the future (%s)", ErrInvalid, id)
		default:
			verdict = fmt.Errorf("%w (%s)", ErrInvalid, id)
		}
	}
	return verdict
}

// readPGPSignature returns the packets and the first of them, or nil.
func readPGPSignature(armored []byte) ([]byte, *packet.Signature) {
	block, err := armor.Decode(bytes.NewReader(armored))
	if err != nil {
		return nil, nil
	}
	raw, err := io.ReadAll(block.Body)
	if err != nil {
		return nil, nil
	}
	first, err := packet.Read(bytes.NewReader(raw))
	if sig, ok := first.(*packet.Signature); ok && err == nil && sig.IssuerKeyId != nil {
		return raw, sig
	}
	return nil, nil
}
