package upstream

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

const credentialsKey = "credentials.json"

// SecretStore keeps credentials in a Secret in the agent's own namespace.
type SecretStore struct {
	Client    *kube.Client
	Namespace string
}

// Ref names the Secret.
func (s SecretStore) Ref() object.Ref {
	return object.SecretRef(s.Namespace, "plumbline-hub-credentials")
}

// Load returns empty credentials if none are stored.
func (s SecretStore) Load(ctx context.Context) (c Credentials, err error) {
	secret, err := s.Client.Get(ctx, s.Ref())
	if err != nil || secret == nil {
		return c, err
	}
	text, err := base64.StdEncoding.DecodeString(object.Text(secret.Object, "data", credentialsKey))
	if err != nil || json.Unmarshal(text, &c) != nil {
		return c, fmt.Errorf("%s cannot be read; delete it, and join again with a new token", s.Ref())
	}
	return c, nil
}

// Save stores credentials.
func (s SecretStore) Save(ctx context.Context, c Credentials) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	secret := s.Ref().Empty()
	secret.Object["data"] = map[string]any{credentialsKey: base64.StdEncoding.EncodeToString(text)}
	if _, err := s.Client.Write(ctx, object.Write{Verb: object.Apply, Object: secret}); err != nil {
		return fmt.Errorf("saving %s: %w", s.Ref(), err)
	}
	return nil
}
