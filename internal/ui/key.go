package ui

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const keySecret = "plumbline-session-key"

func newKey() []byte {
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // It never fails.
	return key
}

// sharedKey is the cookies' key, which replicas share through a Secret. It is the only thing that
// the page reads or writes under the server's own identity, and it does so only while it has visitors.
type sharedKey struct {
	Config

	mu      sync.Mutex
	key     []byte
	err     error
	expires time.Time
	// private stands in for the Secret where the server may not have one.
	private []byte
}

// get reads the Secret at most once a minute, so that deleting it ends all sessions.
func (k *sharedKey) get(ctx context.Context) ([]byte, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Now().Before(k.expires) {
		return k.key, k.err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTime)
	defer cancel()
	key, err := k.load(ctx)
	if apierrors.IsForbidden(err) {
		if k.private == nil {
			k.Log.Warn("sessions of the web page hold only on this replica, and until it restarts", "error", err)
			k.private = newKey()
		}
		key, err = k.private, nil
	}
	if err == nil {
		k.key, k.err, k.expires = key, nil, time.Now().Add(time.Minute)
		return key, nil
	}
	k.Log.Error("cannot read the key of the web page's sessions", "error", err)
	if k.expires = time.Now().Add(2 * time.Second); k.key == nil {
		k.err = err
	}
	return k.key, k.err
}

func (k *sharedKey) load(ctx context.Context) ([]byte, error) {
	c, err := connect(k.REST)
	if err != nil {
		return nil, err
	}
	name := client.ObjectKey{Namespace: k.Namespace, Name: keySecret}
	secret := &corev1.Secret{}
	if err = c.Get(ctx, name, secret); apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}, Data: map[string][]byte{"key": newKey()}}
		if err = c.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
			err = c.Get(ctx, name, secret)
		}
	}
	if err == nil && len(secret.Data["key"]) != keySize {
		err = fmt.Errorf("the Secret %s has no key of %d bytes; delete it, and a new one is made", name, keySize)
	}
	return secret.Data["key"], err
}
