package record

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

const (
	descriptionLabel = "plumbline.dev/description-of"
	descriptionKey   = "description"
)

// Description is what an agent knows of a repository from its flags or its hub, and so what a preview
// could not find out otherwise. It is kept in a Secret, because template values may be confidential.
type Description struct {
	Repo    string                 `json:"repo"`
	Cluster api.ClusterDescription `json:"cluster"`
	// Source and Labels are those of a GitRepo on a hub.
	Source *api.GitRepoSpec  `json:"source,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

func descriptionRef(namespace, repo string) object.Ref {
	return object.SecretRef(namespace, "plumbline.description."+object.Digest([]byte(repo)))
}

// SaveDescription stores a repository's description, or deletes it for nil. It writes only if that changes anything.
func SaveDescription(ctx context.Context, client *kube.Client, namespace, repo string, d *Description) error {
	ref := descriptionRef(namespace, repo)
	live, err := client.Get(ctx, ref)
	switch {
	case err != nil, live == nil && d == nil:
		return err
	case d == nil:
		return client.DeleteNamed(ctx, ref)
	}
	text, _ := json.Marshal(d) // It is plain data.
	wanted, err := kube.Encode(&corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: ref.Name, Labels: map[string]string{descriptionLabel: object.LabelValue(repo)}},
		Data:       map[string][]byte{descriptionKey: text},
	})
	if err != nil || live != nil && object.Text(live.Object, "data", descriptionKey) == object.Text(wanted.Object, "data", descriptionKey) {
		return err
	}
	_, err = client.Write(ctx, object.Write{Verb: object.Apply, Object: wanted})
	return err
}

// Descriptions returns those of all repositories in a namespace.
func Descriptions(ctx context.Context, client *kube.Client, namespace string) ([]Description, error) {
	objects, err := client.List(ctx, object.SecretRef(namespace, ""), descriptionLabel)
	if err != nil {
		return nil, fmt.Errorf("reading how the agent describes its cluster: %w", err)
	}
	all := make([]Description, len(objects))
	for i := range objects {
		secret, err := kube.Decode[corev1.Secret](&objects[i])
		if err != nil || json.Unmarshal(secret.Data[descriptionKey], &all[i]) != nil {
			return nil, fmt.Errorf("%s cannot be read; restart the agent, which writes it again", object.RefOf(&objects[i]))
		}
	}
	return all, nil
}
