package bundle

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plumbline-gitops/plumbline/bundle/internal/sops"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// checkDecrypted refuses an object that would reach the cluster with ciphertext in the place of a value.
func (d *decrypter) checkDecrypted(objects []manifest.Object) error {
	for _, object := range objects {
		if sops.IsForOperator(object.GetKind()) {
			continue
		}
		for _, text := range stringsIn(withoutEncryptedDocuments(object.Object)) {
			if err := d.closedIn(text); err != nil {
				return err
			}
			if sops.IsEnvelope(text) {
				return cmp.Or(d.foreign, fmt.Errorf("%s: %s %s has a value that sops has encrypted, from a file that cannot be decrypted; "+
					"keep such a value in a manifest, a generator's file or helm.valuesFiles, with the metadata that sops wrote", object.Position(), object.GetKind(), object.GetName()))
			}
		}
	}
	return nil
}

// withoutEncryptedDocuments returns the values of a mapping or list, less the documents in it that have their own
// sops metadata. Those are for whoever reads the object to decrypt, as with a SopsSecret in a policy.
func withoutEncryptedDocuments(tree any) any {
	var members []any
	switch tree := tree.(type) {
	case map[string]any:
		members = slices.Collect(maps.Values(tree))
	case []any:
		members = slices.Clone(tree)
	default:
		return tree
	}
	for i, member := range members {
		fields, _ := member.(map[string]any)
		if metadata, _ := fields["sops"].(map[string]any); metadata["mac"] != nil {
			members[i] = nil
		} else {
			members[i] = withoutEncryptedDocuments(member)
		}
	}
	return members
}

// closedIn returns the error of a file that has stayed encrypted, if text holds that file.
func (d *decrypter) closedIn(text string) error {
	for fingerprint, err := range d.closed {
		decoded, _ := base64.StdEncoding.DecodeString(text) // Most texts are not base64.
		if strings.Contains(text, fingerprint) || strings.Contains(string(decoded), fingerprint) {
			return err
		}
	}
	return nil
}

var (
	// generatedSuffix matches what a kustomize generator adds to a name: a digest of the object's data.
	generatedSuffix = regexp.MustCompile(`-([bcdfghkmt2456789]{10})$`)
	fullDigest      = regexp.MustCompile(`^(?:[0-9a-f]{64}|[0-9a-f]{128})$`)
	checksumKey     = regexp.MustCompile(`(?i)checksum|hash|digest|sha\d`)
	cutDigest       = regexp.MustCompile(`^[0-9a-f]{8,}$`)
)

// digestsOf returns the digests in the objects that may have been made from decrypted values. With
// one, a reader of the status could try out passwords.
func digestsOf(decrypted redact.Values, objects []manifest.Object) (digests redact.Values) {
	if len(decrypted) == 0 {
		return nil
	}
	hider := redact.New(redact.Known{Given: decrypted})
	for _, object := range objects {
		suffix := generatedSuffix.FindStringSubmatch(object.GetName())
		for key, text := range stringsIn(object.Object) {
			if fullDigest.MatchString(text) || cutDigest.MatchString(text) && checksumKey.MatchString(key) {
				digests = append(digests, text)
			}
			if suffix != nil && (object.GetKind() == "Secret" || hider.Text(text) != text) {
				digests, suffix = append(digests, suffix[1]), nil
			}
		}
	}
	return digests
}

var (
	// token matches what a URL, a command or a file of settings would take for one value.
	token    = regexp.MustCompile(`[^\s:=@/,;&"'<>()\[\]{}]+`)
	inBase64 = regexp.MustCompile(`[A-Za-z0-9+/]{6,}`)
)

// carriersOf returns pieces of the objects' texts that hold a decrypted value in a way that a Hider
// passes over: a short value or line among other text, or any value in a longer text in base64.
func carriersOf(decrypted redact.Values, objects []manifest.Object) (pieces redact.Values) {
	if len(decrypted) == 0 {
		return nil
	}
	hider, lines := redact.New(redact.Known{Given: decrypted}), map[string]bool{}
	for _, value := range decrypted {
		for line := range strings.Lines(value) {
			lines[strings.TrimSpace(line)] = true
		}
	}
	for _, object := range objects {
		if object.GetKind() == "Secret" || object.GetKind() == "CustomResourceDefinition" {
			continue
		}
		for key, text := range stringsIn(object.Object) {
			if key == "apiVersion" || key == "kind" {
				continue
			}
			if hider.Text(text) == text {
				pieces = append(pieces, aroundToken(text, lines)...)
			}
			for _, word := range inBase64.FindAllString(text, -1) {
				decoded, _ := base64.RawStdEncoding.DecodeString(word) // Most words are not base64.
				if plain := string(decoded); utf8.Valid(decoded) && hider.Text(word) == word && (hider.Text(plain) != plain || aroundToken(plain, lines) != nil) {
					pieces = append(pieces, word)
				}
			}
		}
	}
	return pieces
}

// aroundToken returns the first of the tokens that a text holds, with some text on each side. One is enough to hide a field.
func aroundToken(text string, tokens map[string]bool) redact.Values {
	const margin = 100
	for _, at := range token.FindAllStringIndex(text, -1) {
		if tokens[text[at[0]:at[1]]] {
			return redact.Values{strings.ToValidUTF8(text[max(at[0]-margin, 0):min(at[1]+margin, len(text))], "")}
		}
	}
	return nil
}

// stringsIn yields each string in a part of an object, with the key that it is under.
func stringsIn(tree any) iter.Seq2[string, string] {
	return func(yield func(key, text string) bool) { visitStrings("", tree, yield) }
}

func visitStrings(key string, tree any, yield func(key, text string) bool) bool {
	switch tree := tree.(type) {
	case map[string]any:
		for key, field := range tree {
			if !visitStrings(key, field, yield) {
				return false
			}
		}
	case []any:
		for _, item := range tree {
			if !visitStrings(key, item, yield) {
				return false
			}
		}
	case string:
		return yield(key, tree)
	}
	return true
}
