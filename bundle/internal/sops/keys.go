package sops

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Keys are private age keys.
type Keys struct {
	// source names where they came from, for messages.
	source     string
	identities []age.Identity
}

// ParseKeys returns the keys in a Secret's data. Each entry may hold several, as age-keygen writes them.
// An entry without any is passed over, unless its name ends in ".agekey".
func ParseKeys(source string, data map[string][]byte) (Keys, error) {
	keys := Keys{source: source}
	for _, name := range slices.Sorted(maps.Keys(data)) {
		text, _ := yamlfile.Text(name, data[name]) // What is not text holds no key.
		before := len(keys.identities)
		for i, line := range strings.Split(string(text), "\n") {
			if line = strings.TrimSpace(line); !strings.HasPrefix(line, "AGE-SECRET-KEY-") {
				continue
			}
			found, err := age.ParseIdentities(strings.NewReader(line))
			if err != nil { // It may quote a part of the key.
				return keys, fmt.Errorf("sops: %s: line %d of %s is not a valid age key; copy it again", source, i+1, name)
			}
			keys.identities = append(keys.identities, found...)
		}
		if len(keys.identities) == before && strings.HasSuffix(name, ".agekey") {
			return keys, fmt.Errorf("sops: %s: %s %s", source, name, lacksKey)
		}
	}
	if len(keys.identities) == 0 {
		return keys, fmt.Errorf("sops: %s %s", source, lacksKey)
	}
	return keys, nil
}

const lacksKey = "holds no private age key; it needs the line from age-keygen that starts with AGE-SECRET-KEY-"

// maxShare is above the size of a data key, and of a share of one.
const maxShare = 64

// open returns what is encrypted for any of the recipients, or nil if no key fits.
func (k Keys) open(recipients []recipient) ([]byte, error) {
	var failure error
	for _, r := range recipients {
		plain, err := age.Decrypt(armor.NewReader(strings.NewReader(r.encrypted)), k.identities...)
		if _, unfit := errors.AsType[*age.NoIdentityMatchError](err); unfit {
			continue
		}
		if err == nil {
			var share []byte
			if share, err = io.ReadAll(io.LimitReader(plain, maxShare)); err == nil {
				return share, nil
			}
		}
		failure = fmt.Errorf("sops: the data key for %s is damaged: %w", shortName(r.name), ErrMAC)
	}
	return nil, failure
}
