// Package kube is the agent's access to one API server: reads, writes, discovery, schemas and watches.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// Manager is the field manager of every write.
const Manager = "plumbline"

// DefaultTimeout is longer than the server's own minute, so that its answer usually comes first.
const DefaultTimeout = 70 * time.Second

// Client talks to the API server as one identity. It is safe for concurrent use.
type Client struct {
	// Timeout bounds one request. It may be set before the first.
	Timeout time.Duration
	// Confined says that the identity has no cluster-wide rights, so that no census is tried.
	Confined bool

	config  *rest.Config
	rest    rest.Interface
	dynamic dynamic.Interface
	census  census
	*catalog
}

// NewClient returns a client. It sends no request.
func NewClient(config *rest.Config) (*Client, error) {
	raw := dynamic.ConfigFor(config)
	raw.GroupVersion = nil
	client, err := rest.UnversionedRESTClientFor(raw)
	if err != nil {
		return nil, err
	}
	c := &Client{Timeout: DefaultTimeout, config: config, rest: client, dynamic: dynamic.New(client)}
	c.catalog = newCatalog(c)
	return c, nil
}

// As returns a client that impersonates a ServiceAccount. Discovery and schemas stay shared.
func (c *Client) As(namespace, serviceAccount string) (*Client, error) {
	config := rest.CopyConfig(c.config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + namespace + ":" + serviceAccount}
	other, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	other.Timeout, other.Confined, other.catalog = c.Timeout, c.Confined, c.catalog
	return other, nil
}

// Config returns the client's configuration.
func (c *Client) Config() *rest.Config { return c.config }

func (c *Client) resourceOf(ctx context.Context, ref object.Ref) (dynamic.ResourceInterface, error) {
	resource, err := c.Resource(ctx, ref.GVK())
	if err != nil {
		return nil, err
	}
	return c.dynamic.Resource(resource.GVR).Namespace(ref.Namespace), nil
}

// Get reads an object from the server. An absent object is nil without an error; an unreadable one is an error.
func (c *Client) Get(ctx context.Context, ref object.Ref) (*object.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	resource, err := c.resourceOf(ctx, ref)
	if err != nil {
		return nil, err
	}
	obj, err := resource.Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsUnexpectedServerError(err) && apierrors.IsNotFound(err) {
		// A 404 without a Status is about the path, so it says nothing about the object.
		c.Forget(ref.GVK().Group)
		return nil, &object.NotServedError{Kind: ref.GVK()}
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}

// Find is Get in whichever version of the kind is served. It returns nil if none is.
func (c *Client) Find(ctx context.Context, ref object.Ref) (*object.Object, error) {
	obj, err := c.Get(ctx, ref)
	if !IsNotServed(err) {
		return obj, err
	}
	served, found, err := c.ServedVersion(ctx, ref.GVK().GroupKind())
	if err != nil || !found {
		return nil, err
	}
	// A kind that was defined anew with the other scope has no object at the old place.
	if resource, err := c.Resource(ctx, served); err != nil || resource.Namespaced != (ref.Namespace != "") {
		return nil, err
	}
	ref.APIVersion = served.GroupVersion().String()
	return c.Get(ctx, ref)
}

// Write sends a write and returns what the server stored. Unknown fields are errors.
func (c *Client) Write(ctx context.Context, w object.Write) (*object.Object, error) {
	return c.send(ctx, w, nil)
}

// DryRun returns what the server would store, and stores nothing.
func (c *Client) DryRun(ctx context.Context, w object.Write) (*object.Object, error) {
	return c.send(ctx, w, []string{metav1.DryRunAll})
}

func (c *Client) send(ctx context.Context, w object.Write, dryRun []string) (*object.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	resource, err := c.resourceOf(ctx, object.RefOf(w.Object))
	if err != nil {
		return nil, err
	}
	const strict = metav1.FieldValidationStrict
	update := metav1.UpdateOptions{DryRun: dryRun, FieldManager: Manager, FieldValidation: strict}
	switch w.Verb {
	case object.Create:
		return resource.Create(ctx, w.Object, metav1.CreateOptions{DryRun: dryRun, FieldManager: Manager, FieldValidation: strict})
	case object.Update:
		return resource.Update(ctx, w.Object, update)
	case object.UpdateStatus:
		return resource.UpdateStatus(ctx, w.Object, update)
	case object.Apply:
		body, err := json.Marshal(w.Object.Object)
		if err != nil {
			return nil, err
		}
		applied, err := resource.Patch(ctx, w.Object.GetName(), types.ApplyPatchType, escapeForYAML(body),
			metav1.PatchOptions{DryRun: dryRun, FieldManager: Manager, FieldValidation: strict, Force: new(true)})
		if err != nil && w.Object.GetResourceVersion() == OnlyIfAbsent {
			c.census.distrust(w.Object.GroupVersionKind())
		}
		return applied, err
	}
	return nil, fmt.Errorf("unknown verb %q", w.Verb)
}

// Delete deletes exactly the object that was read: a namesake, or a later version of it, gives a Conflict.
// Only a permit of the agent's gate may call it.
func (c *Client) Delete(ctx context.Context, obj *object.Object, propagation metav1.DeletionPropagation) error {
	exactly := &metav1.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())}
	err := c.delete(ctx, object.RefOf(obj), metav1.DeleteOptions{Preconditions: exactly, PropagationPolicy: &propagation})
	if err != nil && object.RefOf(obj).Is(object.Secret) {
		return redact.OfSecret(obj.Object).Error(err) // A webhook's refusal may quote it.
	}
	return err
}

// DeleteNamed deletes whatever has the name. It is for Plumbline's own bookkeeping, never for deployed objects.
func (c *Client) DeleteNamed(ctx context.Context, ref object.Ref) error {
	return c.delete(ctx, ref, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

func (c *Client) delete(ctx context.Context, ref object.Ref, options metav1.DeleteOptions) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	resource, err := c.resourceOf(ctx, ref)
	if err != nil {
		return err
	}
	err = resource.Delete(ctx, ref.Name, options)
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return nil
	}
	return err
}

// EnsureNamespace creates a namespace unless it exists. An account that may not read namespaces
// cannot create one either, and its first write there will tell.
func (c *Client) EnsureNamespace(ctx context.Context, name string) error {
	ref := object.NamespaceRef(name)
	existing, err := c.Get(ctx, ref)
	if existing != nil || apierrors.IsForbidden(err) {
		return nil
	}
	if err == nil {
		_, err = c.Write(ctx, object.Write{Verb: object.Create, Object: ref.Empty()})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%s: %w", ref, err)
	}
	return nil
}

// Causes returns the field errors in a refusal by the server.
func Causes(err error) []metav1.StatusCause {
	var status apierrors.APIStatus
	if !errors.As(err, &status) || status.Status().Details == nil {
		return nil
	}
	return status.Status().Details.Causes
}
