package sops

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"errors"
	"fmt"
	"hash"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// metadata is what sops adds to a file. It also holds the rules by which values were chosen for
// encryption. They are not needed: an envelope is plain to see, and the MAC tells if one was replaced.
type metadata struct {
	MAC              string
	LastModified     string
	MACOnlyEncrypted bool
	// groups each hold the data key, or a share of it if there are several.
	groups    []group
	threshold int
}

// group lists the keys of which any one will do.
type group struct {
	age []recipient
	// others names the types of the keys that are not supported.
	others []string
}

type recipient struct{ name, encrypted string }

var keyTypes = map[string]string{
	"pgp": "PGP", "kms": "AWS KMS", "gcp_kms": "GCP KMS", "azure_kv": "Azure Key Vault", "hc_vault": "Vault", "hckms": "HuaweiCloud KMS",
}

// keyField matches a field of a key: its group, the key's type, its place among those, and the field's name.
var keyField = regexp.MustCompile(`^(?:key_groups__list_(\d+)__map_)?([a-z_]+?)__list_(\d+)__map_(\w+)$`)

// newMetadata takes the fields as dotenv and INI files spell them, such as "age__list_0__map_enc".
func newMetadata(fields map[string]string) (metadata, error) {
	m := metadata{MAC: fields["mac"], MACOnlyEncrypted: strings.EqualFold(fields["mac_only_encrypted"], "true")}
	modified, err := time.Parse(time.RFC3339, fields["lastmodified"])
	if _, ok := parseEnvelope(m.MAC); !ok || err != nil {
		return m, fmt.Errorf("sops: the metadata lacks a valid mac or lastmodified: %w", ErrMAC)
	}
	m.LastModified = modified.Format(time.RFC3339)
	groups := map[string]group{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		match := keyField.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		g, keyType := groups[match[1]], match[2]
		switch to := fields[strings.TrimSuffix(name, match[4])+"recipient"]; {
		case match[4] != "enc":
			continue
		case keyType != "age":
			g.others = append(g.others, cmp.Or(keyTypes[keyType], keyType))
		case strings.HasPrefix(to, "ssh-"):
			g.others = append(g.others, "SSH")
		default:
			g.age = append(g.age, recipient{name: to, encrypted: fields[name]})
		}
		groups[match[1]] = g
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		m.groups = append(m.groups, groups[name])
	}
	if len(m.groups) == 0 {
		return m, fmt.Errorf("sops: the metadata names no key: %w", ErrMAC)
	}
	m.threshold = len(m.groups)
	if n, err := strconv.Atoi(fields["shamir_threshold"]); err == nil && n > 0 && len(m.groups) > 1 {
		m.threshold = n
	}
	return m, nil
}

// ErrKeyType means that a file cannot be decrypted with age keys alone.
var ErrKeyType = errors.New("only age keys are supported; add an age recipient with 'sops updatekeys', " +
	"or let an operator such as External Secrets or sops-secrets-operator make the Secret")

func (m metadata) checkRecipients() error {
	usable, others := 0, []string{}
	for _, g := range m.groups {
		if len(g.age) > 0 {
			usable++
		} else {
			others = append(others, g.others...)
		}
	}
	switch {
	case usable >= m.threshold:
		return nil
	case len(others) == 0:
		return fmt.Errorf("sops: the metadata has fewer key groups than its threshold: %w", ErrMAC)
	}
	slices.Sort(others)
	return fmt.Errorf("sops: the file needs a key of %s: %w", strings.Join(slices.Compact(others), " or "), ErrKeyType)
}

// ErrWrongKey means that the keys are not those that a file was encrypted for.
var ErrWrongKey = errors.New("add the key to the Secret, or encrypt the file for one that it has with 'sops updatekeys'")

func (m metadata) dataKey(read func() (Keys, error)) (dataKey, error) {
	if err := m.checkRecipients(); err != nil {
		return nil, err
	}
	keys, err := read()
	if err != nil {
		return nil, err
	}
	var shares [][]byte
	var wanted []string
	for _, g := range m.groups {
		share, err := keys.open(g.age)
		if err != nil {
			return nil, err
		}
		if share != nil {
			shares = append(shares, share)
			continue
		}
		for _, r := range g.age {
			wanted = append(wanted, shortName(r.name))
		}
	}
	switch {
	case len(m.groups) == 1 && len(shares) == 1:
		return shares[0], nil
	case len(m.groups) == 1:
		return nil, fmt.Errorf("sops: no key in %s decrypts the file, which is for %s; %w", keys.source, strings.Join(wanted, ", "), ErrWrongKey)
	case len(shares) < m.threshold:
		return nil, fmt.Errorf("sops: the file needs keys of %d groups, and %s has keys of %d; the others are for %s; %w",
			m.threshold, keys.source, len(shares), strings.Join(wanted, ", "), ErrWrongKey)
	}
	return combine(shares)
}

// shortName cuts a post-quantum recipient, which has some 2000 characters.
func shortName(name string) string {
	const usual = 62
	if len(name) > usual {
		return strings.ToValidUTF8(name[:usual], "") + "…"
	}
	return name
}

func (m metadata) newMAC() hash.Hash {
	mac := sha512.New()
	if m.MACOnlyEncrypted { // This start keeps the two kinds of MAC apart.
		start := sha256.Sum256([]byte("sops"))
		mac.Write(start[:])
	}
	return mac
}

func (m metadata) matches(mac hash.Hash, key dataKey) bool {
	stored, err := key.open(m.MAC, m.LastModified)
	return err == nil && subtle.ConstantTimeCompare([]byte(stored.text), fmt.Appendf(nil, "%X", mac.Sum(nil))) == 1
}
