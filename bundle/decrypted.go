package bundle

import (
	"encoding/base64"
	"fmt"
	"iter"
	"regexp"
	"strings"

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
		for _, text := range stringsIn(object.Object) {
			if err := d.closedIn(text); err != nil {
				return err
			}
			if sops.IsEnvelope(text) {
				return fmt.Errorf("%s: %s %s has a value that sops has encrypted, from a file that cannot be decrypted; "+
					"keep such a value in a manifest, a generator's file or helm.valuesFiles, with the metadata that sops wrote", object.Position(), object.GetKind(), object.GetName())
			}
		}
	}
	return nil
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
