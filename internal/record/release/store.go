// Package release reads and writes Helm's release records, so that the helm program sees what the
// agent deploys, and the agent can take over what Helm or Fleet deployed.
package release

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	helm "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// operationLabel identifies the apply that wrote a revision, so that a restart does not write it twice.
const operationLabel = "plumbline.dev/operation"

// Name identifies a release.
type Name struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (n Name) String() string { return "Helm release " + n.Namespace + "/" + n.Name }

// ID lets a bundle claim a release as it claims an object.
func (n Name) ID() object.ID {
	return object.ID{Group: "helm.sh", Kind: "Release", Namespace: n.Namespace, Name: n.Name}
}

// The marks by which Helm knows the objects of a release.
const (
	nameAnnotation      = "meta.helm.sh/release-name"
	namespaceAnnotation = "meta.helm.sh/release-namespace"
	managedByLabel      = "app.kubernetes.io/managed-by"
)

// Owns reports whether an object is marked as part of the release.
func (n Name) Owns(obj *object.Object) bool {
	annotations := obj.GetAnnotations()
	return n.Name != "" && annotations[nameAnnotation] == n.Name && annotations[namespaceAnnotation] == n.Namespace
}

// Mark gives an object Helm's marks, except where it has its own value for one.
func (n Name) Mark(obj *object.Object) {
	metadata, _ := obj.Object["metadata"].(map[string]any)
	for _, mark := range [][3]string{{"annotations", nameAnnotation, n.Name}, {"annotations", namespaceAnnotation, n.Namespace}, {"labels", managedByLabel, "Helm"}} {
		// Plumbline's own marks have made both maps.
		if marks, ok := metadata[mark[0]].(map[string]any); ok && (marks[mark[1]] == nil || mark[0] == "annotations") {
			marks[mark[1]] = mark[2]
		}
	}
}

// Relabel sets an object's own managed-by label to Helm's value, and reports whether that changed it.
// Helm neither adopts nor uninstalls an object with another.
func Relabel(obj *object.Object) bool {
	labels, _ := object.At(obj.Object, "metadata", "labels").(map[string]any)
	if value, set := labels[managedByLabel]; !set || value == "Helm" {
		return false
	}
	labels[managedByLabel] = "Helm"
	return true
}

// Revision is one stored revision of a release.
type Revision struct {
	Number int
	Status common.Status
	secret *corev1.Secret
}

// Release decodes the revision. Its error quotes nothing, because a release holds secret values.
func (r Revision) Release() (*helm.Release, error) {
	release, err := Decode(r.secret.Data["release"])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", object.SecretRef(r.secret.Namespace, r.secret.Name), err)
	}
	return release, nil
}

// History is a release's revisions, oldest first.
type History []Revision

// Read returns the history of a release, which is empty if there is none.
func Read(ctx context.Context, client *kube.Client, name Name) (History, error) {
	objects, err := client.List(ctx, object.SecretRef(name.Namespace, ""), "owner=helm,name="+name.Name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	var history History
	for i := range objects {
		secret, err := kube.Decode[corev1.Secret](&objects[i])
		if err != nil {
			return nil, err
		}
		if number, err := strconv.Atoi(secret.Labels["version"]); err == nil {
			history = append(history, Revision{number, common.Status(secret.Labels["status"]), secret})
		}
	}
	slices.SortFunc(history, func(a, b Revision) int { return a.Number - b.Number })
	return history, nil
}

// Next returns the number of the next revision.
func (h History) Next() int {
	if len(h) == 0 {
		return 1
	}
	return h[len(h)-1].Number + 1
}

// Live returns the revisions whose objects may exist: the last one that succeeded, if any, and those after it.
// That is the deployed one. A failed rollback leaves none, and then it is the last that was superseded.
func (h History) Live() History {
	superseded := -1
	for i, r := range slices.Backward(h) {
		switch r.Status {
		case common.StatusDeployed:
			return h[i:]
		case common.StatusUninstalled:
			return h[max(superseded, i+1):]
		case common.StatusSuperseded:
			superseded = max(superseded, i)
		}
	}
	return h[max(superseded, 0):]
}

// Deployed reports whether the release is installed, so that its next revision is an upgrade.
func (h History) Deployed() bool {
	live := h.Live()
	return len(live) > 0 && (live[0].Status == common.StatusDeployed || live[0].Status == common.StatusSuperseded)
}

// Append stores a release as the deployed revision, supersedes the others, and keeps only the
// newest keep of them, or all for zero. Repeating it for one operation adds nothing.
// The release keeps its number, unless the history has reached that.
func Append(ctx context.Context, client *kube.Client, release *helm.Release, operation string, keep int) error {
	name := Name{release.Namespace, release.Name}
	history, err := Read(ctx, client, name)
	if err != nil {
		return err
	}
	older := slices.DeleteFunc(slices.Clone(history), func(r Revision) bool { return r.secret.Labels[operationLabel] == operation })
	if len(older) == len(history) {
		release.Version = max(release.Version, history.Next())
		release.Info.Status, release.Info.FirstDeployed, release.Info.LastDeployed = common.StatusDeployed, time.Now(), time.Now()
		if len(older) > 0 {
			if last, err := older[len(older)-1].Release(); err == nil { // A damaged revision only loses its date.
				release.Info.FirstDeployed = last.Info.FirstDeployed
			}
		}
		if err := write(ctx, client, object.Create, newSecret(release, operation), release); err != nil {
			return err
		}
	}
	serverSide := older.appliesServerSide()
	for i, r := range older {
		switch {
		case keep > 0 && len(older)-i >= keep:
			err = client.DeleteNamed(ctx, object.SecretRef(name.Namespace, r.secret.Name))
		case r.Status == common.StatusDeployed:
			err = rewrite(ctx, client, r, common.StatusSuperseded)
		case serverSide:
			err = rewrite(ctx, client, r, r.Status)
		}
		if err != nil {
			return fmt.Errorf("%s, revision %d: %w", name, r.Number, err)
		}
	}
	return nil
}

func newSecret(release *helm.Release, operation string) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: release.Namespace, Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", release.Name, release.Version),
			Labels: map[string]string{
				"owner": "helm", "name": release.Name, "version": strconv.Itoa(release.Version),
				"createdAt": strconv.FormatInt(time.Now().Unix(), 10), operationLabel: operation,
			},
		},
		Type: "helm.sh/release.v1",
	}
}

// rewrite gives a stored revision a status, and has Helm apply it client-side.
func rewrite(ctx context.Context, client *kube.Client, r Revision, status common.Status) error {
	release, err := r.Release()
	if err != nil {
		return nil //nolint:nilerr // Helm skips a damaged revision, and it must not hold up the new one.
	}
	if status == r.Status && !AppliesServerSide(release) {
		return nil
	}
	release.Info.Status, release.ApplyMethod = status, string(helm.ApplyMethodClientSideApply)
	return write(ctx, client, object.Update, r.secret, release)
}

func write(ctx context.Context, client *kube.Client, verb object.Verb, secret *corev1.Secret, release *helm.Release) error {
	encoded, err := Encode(release)
	if err != nil {
		return err
	}
	if len(encoded) > corev1.MaxSecretSize {
		return ErrTooLarge
	}
	secret.Data, secret.Labels["status"] = map[string][]byte{"release": encoded}, release.Info.Status.String()
	obj, err := kube.Encode(secret)
	if err == nil {
		_, err = client.Write(ctx, object.Write{Verb: verb, Object: obj})
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", Name{release.Namespace, release.Name}, err)
	}
	return nil
}

// Delete removes every revision of a release, and none of its objects.
func Delete(ctx context.Context, client *kube.Client, name Name) error {
	history, err := Read(ctx, client, name)
	for _, r := range history {
		if err := client.DeleteNamed(ctx, object.SecretRef(name.Namespace, r.secret.Name)); err != nil {
			return fmt.Errorf("deleting %s: %w", name, err)
		}
	}
	return err
}
