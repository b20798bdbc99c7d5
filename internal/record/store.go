package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

const (
	secretType = "plumbline.dev/record"
	// repoLabel differs from the label on deployed objects, so that records stay out of their watch.
	repoLabel        = "plumbline.dev/record-of"
	bundleAnnotation = "plumbline.dev/bundle"
	// partSize leaves room under the limit of one MiB for a Secret.
	partSize = 900 << 10
)

// File is the stored form of one bundle's record: a head Secret, and further parts when it is large.
// Parts are named after their content and written first, so replacing the head is atomic.
type File struct {
	client *kube.Client
	owner  object.Owner
	// version is the head's resourceVersion, or empty if there is none.
	version string
	// uid is the head's.
	uid string
	// parts lists every part that may exist, and used those that the head names. saved identifies the content.
	parts, used []string
	saved       string
	// rewrite is set when the head has lost its label, or when a write to it may have gone unanswered.
	rewrite bool
	// view is set once the Secrets are watched. seen holds the resourceVersion that each is expected to have.
	view *kube.View
	seen map[string]string
}

// Loaded is one bundle's record, or the reason why it cannot be read.
type Loaded struct {
	File   *File
	Record *Record
	// Err is a *DamagedError or a *NewerError.
	Err error
}

// New returns an empty record, which is stored nowhere yet.
func New(client *kube.Client, owner object.Owner) Loaded {
	return Loaded{File: &File{client: client, owner: owner}, Record: &Record{Repo: owner.Repo, Bundle: owner.Bundle, Inventory: Inventory{}}}
}

func headName(owner object.Owner) string {
	return "plumbline.record." + object.Digest([]byte(owner.Repo+"/"+owner.Bundle))
}

func selector(repo string) string { return repoLabel + "=" + object.LabelValue(repo) }

// LoadAll reads the records of a repository, by bundle name, with one request.
func LoadAll(ctx context.Context, client *kube.Client, namespace, repo string) (map[string]Loaded, error) {
	secrets, err := list(ctx, client, namespace, repo)
	all := map[string]Loaded{}
	for name, secret := range secrets {
		owner := object.Owner{Namespace: namespace, Repo: repo, Bundle: secret.Annotations[bundleAnnotation]}
		if _, done := all[owner.Bundle]; !done && strings.HasPrefix(name, headName(owner)) {
			all[owner.Bundle] = assemble(client, owner, secrets)
		}
	}
	return all, err
}

func list(ctx context.Context, client *kube.Client, namespace, repo string) (map[string]*corev1.Secret, error) {
	objects, err := client.List(ctx, object.SecretRef(namespace, ""), selector(repo))
	if err != nil {
		return nil, fmt.Errorf("reading the records of %s: %w", repo, err)
	}
	secrets := map[string]*corev1.Secret{}
	for i := range objects {
		if secrets[objects[i].GetName()], err = kube.Decode[corev1.Secret](&objects[i]); err != nil {
			return nil, err
		}
	}
	return secrets, nil
}

// assemble returns a bundle's record. Parts without a head are noted, so that they get deleted.
func assemble(client *kube.Client, owner object.Owner, secrets map[string]*corev1.Secret) Loaded {
	loaded, name := New(client, owner), headName(owner)
	if head := secrets[name]; head != nil {
		loaded.open(head, secrets)
	}
	for part := range secrets {
		if strings.HasPrefix(part, name+".") {
			loaded.File.parts = append(loaded.File.parts, part)
		}
	}
	return loaded
}

// Load reads one record. If none is stored, it returns an empty one.
func Load(ctx context.Context, client *kube.Client, owner object.Owner) (Loaded, error) {
	secrets, err := list(ctx, client, owner.Namespace, owner.Repo)
	if err != nil {
		return Loaded{}, err
	}
	if name := headName(owner); secrets[name] == nil { // A head that has lost its label is still in the way of a new one.
		head, err := client.Get(ctx, object.SecretRef(owner.Namespace, name))
		if head != nil {
			secrets[name], err = kube.Decode[corev1.Secret](head)
		}
		if err != nil {
			return Loaded{}, fmt.Errorf("reading the record of %s: %w", owner.Bundle, err)
		}
	}
	return assemble(client, owner, secrets), nil
}

func (l *Loaded) open(head *corev1.Secret, secrets map[string]*corev1.Secret) {
	l.File.version, l.File.used = head.ResourceVersion, strings.Fields(string(head.Data["parts"]))
	l.File.uid = string(head.UID)
	l.File.seen = map[string]string{}
	for _, name := range append([]string{head.Name}, l.File.used...) {
		if secret := secrets[name]; secret != nil {
			l.File.seen[name] = secret.ResourceVersion
		}
	}
	format, err := strconv.Atoi(string(head.Data["format"]))
	if err != nil || format < 1 {
		l.Err = &DamagedError{errors.New("it has no format version")}
		return
	} else if format > Format {
		l.Err = &NewerError{format}
		return
	}
	packed := slices.Clone(head.Data["record"])
	for _, name := range l.File.used {
		if secrets[name] == nil {
			l.Err = &DamagedError{fmt.Errorf("the Secret %s is missing", name)}
			return
		}
		packed = append(packed, secrets[name].Data["record"]...)
	}
	record, err := unpack(packed)
	if err == nil && record.Bundle != l.File.owner.Bundle {
		err = &DamagedError{errors.New("it is not about this bundle")}
	}
	if l.Err = err; err == nil {
		l.Record = record
		l.File.saved, _, l.Err = fingerprint(record)
		l.File.rewrite = head.Labels[repoLabel] == ""
	}
}

func fingerprint(record *Record) (digest string, text []byte, err error) {
	text, err = json.Marshal(record)
	return object.Digest(text), text, err
}

// Stored reports whether a head exists.
func (f *File) Stored() bool { return f.version != "" }

// Salt returns a random text that lasts as long as the stored record. Only those who may read the record know it.
func (f *File) Salt() string { return f.uid }

// Sound reports whether the stored record could be read when it was last seen.
func (f *File) Sound() bool { return f.saved != "" }

// Untidy reports whether Save has work to do even for the same record: a part that an interrupted
// Save left behind, or a head without its label.
func (f *File) Untidy() bool { return f.Sound() && (f.rewrite || len(f.parts) > len(f.used)) }

// Follow makes view follow the record's Secrets, and reports whether somebody else has changed or deleted one.
func (f *File) Follow(ctx context.Context, view *kube.View) (disturbed bool) {
	f.view = view
	for _, name := range append([]string{headName(f.owner)}, f.used...) {
		live, err := view.Among(ctx, object.SecretRef(f.owner.Namespace, name), selector(f.owner.Repo))
		switch {
		case err != nil: // The view tells when its watch is back.
		case live == nil:
			disturbed = disturbed || f.seen[name] != ""
		default:
			disturbed = disturbed || f.seen[name] != live.GetResourceVersion()
		}
	}
	return disturbed
}

// Acknowledge ends a disturbance, given the record as it is stored now. If that has another content,
// the next Save meets a Conflict.
func (f *File) Acknowledge(now *File) {
	if f.seen = now.seen; now.saved == f.saved {
		*f = *now
	}
}

// Save stores the record if it differs from what is stored. A Conflict or AlreadyExists means that
// the stored one has changed since it was read, and must be loaded again.
func (f *File) Save(ctx context.Context, record *Record) error {
	digest, text, err := fingerprint(record)
	if err == nil && (digest != f.saved || f.rewrite) {
		err = f.store(ctx, text)
		if f.rewrite = err != nil; err == nil {
			f.saved = digest
		}
	}
	if err == nil {
		err = f.dropParts(ctx, f.used)
	}
	if err != nil {
		return fmt.Errorf("saving the record: %w", err)
	}
	return nil
}

func (f *File) store(ctx context.Context, text []byte) error {
	packed, err := pack(text)
	if err != nil {
		return err
	}
	chunks, seen := slices.Collect(slices.Chunk(packed, partSize)), map[string]string{}
	var parts []string
	for _, chunk := range chunks[1:] {
		name := headName(f.owner) + "." + object.Digest(chunk)
		parts = append(parts, name)
		if !slices.Contains(f.parts, name) {
			f.parts = append(f.parts, name)
		}
		if seen[name], err = f.writePart(ctx, name, chunk); err != nil {
			return err
		}
	}
	data := map[string][]byte{"format": []byte(strconv.Itoa(Format)), "record": chunks[0], "parts": []byte(strings.Join(parts, " "))}
	version, err := f.write(ctx, headName(f.owner), f.version, data)
	if apierrors.IsNotFound(err) && f.version != "" { // Somebody deleted it, and the agent still knows it.
		version, err = f.write(ctx, headName(f.owner), "", data)
	}
	if err != nil {
		return err
	}
	seen[headName(f.owner)] = version
	f.version, f.used, f.seen = version, parts, seen
	return nil
}

// writePart does not trust a part that has the name already, since that may be the one that was damaged.
func (f *File) writePart(ctx context.Context, name string, chunk []byte) (version string, err error) {
	data := map[string][]byte{"record": chunk}
	if version, err = f.write(ctx, name, "", data); !apierrors.IsAlreadyExists(err) {
		return version, err
	}
	existing, err := f.client.Get(ctx, object.SecretRef(f.owner.Namespace, name))
	if err != nil {
		return "", err
	} else if existing != nil {
		version = existing.GetResourceVersion()
	}
	return f.write(ctx, name, version, data)
}

func (f *File) write(ctx context.Context, name, version string, data map[string][]byte) (string, error) {
	obj, err := kube.Encode(&corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: f.owner.Namespace, Name: name, ResourceVersion: version,
			Labels:      map[string]string{repoLabel: object.LabelValue(f.owner.Repo)},
			Annotations: map[string]string{bundleAnnotation: f.owner.Bundle},
		},
		Type: secretType, Data: data,
	})
	if err != nil {
		return "", err
	}
	verb := object.Update
	if version == "" {
		verb = object.Create
	}
	send := f.client.Write
	if f.view != nil {
		send = f.view.Write // Otherwise a watch that lags would make this write look like somebody else's.
	}
	if obj, err = send(ctx, object.Write{Verb: verb, Object: obj}); err != nil {
		return "", err
	}
	if name == headName(f.owner) {
		f.uid = string(obj.GetUID())
	}
	return obj.GetResourceVersion(), nil
}

func (f *File) dropParts(ctx context.Context, keep []string) error {
	for _, name := range f.parts {
		if !slices.Contains(keep, name) {
			if err := f.client.DeleteNamed(ctx, object.SecretRef(f.owner.Namespace, name)); err != nil {
				return err
			}
		}
	}
	f.parts = slices.Clone(keep)
	return nil
}

// Delete removes the stored record.
func (f *File) Delete(ctx context.Context) error {
	if !f.Stored() {
		return f.dropParts(ctx, nil)
	}
	if err := f.client.DeleteNamed(ctx, object.SecretRef(f.owner.Namespace, headName(f.owner))); err != nil {
		return fmt.Errorf("deleting the record: %w", err)
	}
	f.version, f.saved, f.used, f.seen = "", "", nil, nil
	return f.dropParts(ctx, nil)
}
