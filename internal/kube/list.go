package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

const pageSize = 500

// List returns the objects of ref's kind that match a label selector, in ref's namespace if it has one.
func (c *Client) List(ctx context.Context, ref object.Ref, labels string) ([]object.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	objects, _, err := c.listAll(ctx, ref, metav1.ListOptions{LabelSelector: labels})
	return objects, err
}

func (c *Client) listAll(ctx context.Context, ref object.Ref, options metav1.ListOptions) (objects []object.Object, version string, err error) {
	resource, err := c.Resource(ctx, ref.GVK())
	if err != nil {
		return nil, "", err
	}
	for options.Limit = pageSize; ; {
		body, err := c.rest.Get().AbsPath(apiPath(ref.GVK().GroupVersion())).NamespaceIfScoped(ref.Namespace, ref.Namespace != "").Resource(resource.GVR.Resource).
			SetHeader("Accept", "application/json").SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
		if err != nil {
			return nil, "", err
		}
		items, meta, err := decodePage(body, ref)
		if _ = body.Close(); err != nil {
			return nil, "", fmt.Errorf("reading a list of %s objects: %w", ref.Kind, err)
		}
		objects = append(objects, items...)
		if options.Continue = meta.Continue; options.Continue == "" {
			return objects, meta.ResourceVersion, nil
		}
	}
}

// listed is an item of a list, which names its kind only if that is a custom one.
type listed struct{ fields map[string]any }

func (l *listed) UnmarshalJSON(data []byte) error { return kjson.Unmarshal(data, &l.fields) }

// decodePage decodes each object once. The dynamic client holds two decoded copies of a page.
func decodePage(body io.Reader, of object.Ref) ([]object.Object, metav1.ListMeta, error) {
	var page struct {
		Kind     string
		Metadata metav1.ListMeta
		Items    []listed
	}
	if err := json.NewDecoder(body).Decode(&page); err != nil {
		return nil, page.Metadata, err
	}
	if page.Kind == "" || page.Kind == "Status" { // Taken for an empty list, it would make every object look missing.
		return nil, page.Metadata, errors.New("the answer is no list")
	}
	objects := make([]object.Object, len(page.Items))
	for i, item := range page.Items {
		objects[i].Object = item.fields
		objects[i].SetAPIVersion(of.APIVersion)
		objects[i].SetKind(of.Kind)
	}
	return objects, page.Metadata, nil
}
