package bundle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/plumbline-gitops/plumbline/bundle/internal/kustomize"
	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/bundle/internal/sops"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// decrypter opens the files that sops has encrypted, for one render or one digest. Its methods named
// after a kind of file are filters for reading that kind. It is safe for concurrent use.
type decrypter struct {
	limits yamlfile.Limits
	// keys is nil if there is no cluster. Encrypted values are then placeholders.
	keys func() (sops.Keys, error)
	// named says that the repository names a Secret with keys.
	named bool
	// forDigest makes a plain text independent of how many lines the metadata took.
	forDigest bool

	mu     sync.Mutex
	values redact.Values
	// blanked holds a digest of each file that got placeholders.
	blanked map[string]string
	// closed holds, by their fingerprints, why the files of a chart that stay encrypted do.
	closed map[string]error
	// foreign says why the first file that was left for another program cannot be decrypted.
	foreign error
}

var errNoKeySecret = errors.New("sops: the file is encrypted; set decryptionSecretName in the GitRepo, or --decryption-secret, to a Secret with its age key")

// unreadKeysError means that it is unknown which keys there are.
type unreadKeysError struct{ error }

func (e unreadKeysError) Unwrap() error { return e.error }

func (d *Deployment) newDecrypter(ctx context.Context, env Env) *decrypter {
	repo := d.bundle.repo
	dec := &decrypter{limits: yamlfile.Limits(repo.Limits.YAML), named: repo.DecryptionSecret != "", blanked: map[string]string{}, closed: map[string]error{}}
	if env.Keys == nil {
		return dec
	}
	dec.keys = sync.OnceValues(func() (sops.Keys, error) {
		if !dec.named {
			return sops.Keys{}, errNoKeySecret
		}
		source := "Secret " + repo.DecryptionSecret
		data, found, err := env.Keys(ctx, repo.DecryptionSecret)
		if err != nil {
			return sops.Keys{}, unreadKeysError{fmt.Errorf("sops: cannot read %s: %w", source, err)}
		}
		if !found {
			return sops.Keys{}, fmt.Errorf("sops: %s does not exist; create it in the agent's namespace, with the age key", source)
		}
		return sops.ParseKeys(source, data)
	})
	return dec
}

// open returns a file's plain text. If there is no file, that is data.
func (d *decrypter) open(name string, data []byte, file *sops.File, escape func(string) string) ([]byte, error) {
	if file == nil {
		return data, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	file.Escape, file.KeepLines = escape, !d.forDigest
	if d.keys == nil {
		d.blanked[name] = fmt.Sprintf("%x", sha256.Sum256(data))
		return file.Blank()
	}
	plain, err := file.Decrypt(d.keys)
	d.values = append(d.values, plain.Values...)
	return plain.Text, err
}

// manifest leaves alone a file without objects, which may be for another cluster's key.
func (d *decrypter) manifest(name string, data []byte) ([]byte, error) {
	file, err := sops.Parse(name, data, d.limits)
	if file == nil || !file.Objects && !file.Binary && !strings.Contains(path.Base(name), "_patch.") {
		return data, err
	}
	return d.parsed(name, data, file, nil)
}

// parsed is open for a file that may be read as YAML. Without a key, nothing is known of one that is encrypted as a whole.
func (d *decrypter) parsed(name string, data []byte, file *sops.File, escape func(string) string) ([]byte, error) {
	text, err := d.open(name, data, file, escape)
	if err != nil || file == nil || !file.Binary {
		return text, err
	}
	if d.keys == nil {
		return nil, nil
	}
	documents, _ := yamlfile.NewBudget(d.limits).Parse(name, text) // Its reader reports what is wrong with it.
	for _, document := range documents {
		value, _ := document.Value()
		d.hide(redact.Of(withoutNames(value))...)
	}
	return text, nil
}

// withoutNames removes from an object what says which one it is.
func withoutNames(value any) any {
	if fields, ok := value.(map[string]any); ok && fields["apiVersion"] != nil {
		metadata, _ := fields["metadata"].(map[string]any)
		delete(fields, "apiVersion")
		delete(fields, "kind")
		delete(metadata, "name")
		delete(metadata, "namespace")
	}
	return value
}

var asHelmText = strings.NewReplacer("{{", "{{`{{`}}").Replace

// template keeps Helm from running what a decrypted value holds.
func (d *decrypter) template(name string, data []byte) ([]byte, error) {
	file, _ := sops.Parse(name, data, d.limits) // Most templates are not YAML. checkDecrypted finds what is left encrypted.
	return d.parsed(name, data, file, asHelmText)
}

// These stand in a decrypted value while the values run as a template, which must leave it as it is.
const (
	literalDelimiter = "plumbline-literal-delimiter-"
	literalLabel     = "plumbline-literal-label-"
)

var (
	asLiteral   = strings.NewReplacer("${", literalDelimiter, labelPrefix, literalLabel).Replace
	fromLiteral = strings.NewReplacer(literalDelimiter, "${", literalLabel, labelPrefix).Replace
)

// valuesFile needs restoreLiterals once the values have run as a template.
func (d *decrypter) valuesFile(name string, data []byte) ([]byte, error) {
	file, err := sops.Parse(name, data, d.limits)
	if err != nil {
		return nil, err
	}
	return d.parsed(name, data, file, asLiteral)
}

func restoreLiterals(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			value[key] = restoreLiterals(field)
		}
	case []any:
		for i, item := range value {
			value[i] = restoreLiterals(item)
		}
	case string:
		return fromLiteral(value)
	}
	return value
}

// anyFile is for a file that may become one value of an object. Its text is then hidden too, with its comments.
func (d *decrypter) anyFile(name string, data []byte) ([]byte, error) {
	file, err := sops.Parse(name, data, d.limits)
	if file == nil {
		return data, err
	}
	if d.leaves(file) {
		return data, nil
	}
	text, err := d.parsed(name, data, file, nil)
	if err != nil || d.keys == nil || file.Objects {
		return text, err
	}
	d.hide(sops.Whole(string(text)))
	if file.Binary { // It may be a generator's env file, with a name that sops does not know as one.
		for _, setting := range envSetting.FindAllSubmatch(text, -1) {
			d.hide(sops.Whole(string(setting[1])))
		}
	}
	return text, nil
}

// leaves reports whether a file is for a program that decrypts it by itself: no age key could, and the repository
// names none. It is then deployed as it is stored, and checkDecrypted tells if it was taken apart.
func (d *decrypter) leaves(file *sops.File) bool {
	err := file.CheckRecipients()
	if d.named || file.Objects || !errors.Is(err, sops.ErrKeyType) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.foreign = cmp.Or(d.foreign, err)
	return true
}

// kustomizeFile refuses an encrypted kustomization: a hub must read it, and its literals would be hidden only with their keys.
func (d *decrypter) kustomizeFile(name string, data []byte) ([]byte, error) {
	if !kustomize.IsFile(name) {
		return d.anyFile(name, data)
	}
	if file, _ := sops.Parse(name, data, d.limits); file != nil { // Its reader reports what else is wrong with it.
		return nil, yamlfile.Errorf(name, 0, "sops: a kustomization cannot be encrypted; move its secrets to an encrypted file for a generator's envs, or to an encrypted patch")
	}
	return data, nil
}

var envSetting = regexp.MustCompile(`(?m)^\s*[\w.-]+=([^\r\n=][^\r\n]*)`)

// kustomization and chart return what reads such files. With a nil decrypter, they are read as they are stored.
func (d *decrypter) kustomization(source kustomize.Source) kustomize.Source {
	if d != nil {
		source.FS = source.FS.Through(d.kustomizeFile)
	}
	return source
}

func (d *decrypter) chart(files *repofs.FS) *repofs.FS {
	if d == nil {
		return files
	}
	return files.Through(d.chartFile(files))
}

// chartFile fails only for a file that Helm is sure to use. Any other may be for another cluster's
// key, and checkDecrypted tells if a template has used it.
func (d *decrypter) chartFile(files *repofs.FS) repofs.Filter {
	return func(name string, data []byte) ([]byte, error) {
		file, _ := sops.Parse(name, data, d.limits) // It may be a document about sops.
		if file == nil {
			return data, nil
		}
		switch rel := inChart(files, name); {
		case isTemplate(rel):
			return d.parsed(name, data, file, asHelmText)
		case strings.EqualFold(rel, "values.yaml"):
			return d.parsed(name, data, file, nil)
		}
		text, err := d.anyFile(name, data)
		if _, unknown := errors.AsType[unreadKeysError](err); err == nil || unknown {
			return text, err
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.closed[file.Fingerprint()] = err
		return data, nil
	}
}

// inChart returns a file's path in the nearest chart around it.
func inChart(files *repofs.FS, name string) string {
	dir := path.Dir(name)
	for ; dir != "."; dir = path.Dir(dir) {
		if found, _ := files.Find(dir, chartFile); len(found) > 0 { // The chart's loader has listed these folders.
			break
		}
	}
	rel, _ := repofs.Rel(dir, name)
	return rel
}

func (d *decrypter) hide(values ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.values = append(d.values, values...)
}

// decrypted returns the values that have been decrypted so far, sorted.
func (d *decrypter) decrypted() redact.Values {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(d.values)))
}

// unread returns a warning for each file that got placeholders.
func (d *decrypter) unread() (warnings []error) {
	for _, name := range slices.Sorted(maps.Keys(d.blanked)) {
		warnings = append(warnings, yamlfile.Errorf(name, 0, "only an agent decrypts this file; here its values are placeholders, and an object whose name is encrypted is left out"))
	}
	return warnings
}

// blame adds ErrUndecrypted to a failure of Helm or kustomize that placeholders may have caused.
func (d *decrypter) blame(err error) error {
	if len(d.blanked) == 0 || errors.Is(err, sops.ErrMAC) || errors.Is(err, sops.ErrKeyType) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrOutside) {
		return err
	}
	return fmt.Errorf("%w (%w)", err, ErrUndecrypted)
}

// reading returns a copy of the bundle that reads its files through a filter.
func (b *Bundle) reading(filter repofs.Filter) *Bundle {
	view := *b
	view.files = b.files.Through(filter)
	return &view
}

// plainDigests is digests, but an encrypted file counts by its plain text, so that encrypting it anew changes
// nothing. Other files are read once for the deployment, and not at all if the repository has no keys.
func (d *Deployment) plainDigests(dec *decrypter, filter repofs.Filter, files []string) ([][]string, error) {
	pairs, err := d.bundle.digests(files)
	if err != nil || dec.keys == nil || !dec.named {
		return pairs, err
	}
	for _, pair := range pairs {
		name, blob := pair[0], pair[1]
		if _, known := d.unencrypted.Load(blob); known {
			continue
		}
		data, err := d.bundle.files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if file, err := sops.Parse(name, data, dec.limits); file == nil && err == nil {
			d.unencrypted.Store(blob, true)
			continue
		}
		if data, err = filter(name, data); err != nil {
			return nil, err
		}
		pair[1] = fmt.Sprintf("%x", sha256.Sum256(data))
	}
	return pairs, nil
}
