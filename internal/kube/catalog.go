package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// Resource says where a kind is served.
type Resource struct {
	GVR        schema.GroupVersionResource
	Namespaced bool
	// Listable and Watchable say which verbs it has. Some kinds of aggregated APIs lack them.
	Listable, Watchable bool
}

// IsNotServed reports whether err is an *object.NotServedError.
func IsNotServed(err error) bool { return errors.As(err, new(*object.NotServedError)) }

// catalog remembers what the server serves. It asks about one group version at a time, and only
// about those in use, so an unavailable aggregated API affects only its own kinds.
type catalog struct {
	client *Client
	flight singleflight.Group
	apis   apiIndex

	mu        sync.Mutex
	epoch     int // Counts calls of Forget, so that an answer from before one is not stored after it.
	resources map[schema.GroupVersionKind]Resource
	shapes    map[schema.GroupVersionKind]knownShape
	// generations has an entry for each kind that ShapeGeneration was asked about.
	generations map[schema.GroupVersionKind]int
}

type knownShape struct {
	*shape.Shape
	// read is when a custom kind's definition was read. It is zero for built-in kinds.
	read time.Time
}

func newCatalog(client *Client) *catalog {
	return &catalog{
		client: client, resources: map[schema.GroupVersionKind]Resource{}, shapes: shapeTable{},
		generations: map[schema.GroupVersionKind]int{}, apis: apiIndex{asking: semaphore.NewWeighted(1)},
	}
}

// Forget drops what is known about a group, after its definitions changed.
func (c *catalog) Forget(group string) {
	c.apis.forget()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epoch++
	for kind := range c.resources {
		if kind.Group == group {
			delete(c.resources, kind)
			delete(c.shapes, kind)
		}
	}
}

// ExpireShapes drops the shapes of custom kinds that were read a while ago. Others may change a
// definition at any time, and asking again before an apply keeps an idle agent silent.
func (c *catalog) ExpireShapes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for kind, known := range c.shapes {
		if !known.read.IsZero() && time.Since(known.read) > 10*time.Second {
			delete(c.shapes, kind)
		}
	}
}

// ShapeGeneration returns a number that changes whenever a watch gives a sign that the kind's
// definition has changed. What was concluded from its shape under another number is out of date.
func (c *catalog) ShapeGeneration(kind schema.GroupVersionKind) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	generation := c.generations[kind]
	c.generations[kind] = generation
	return generation
}

// doubtShape has a custom kind's shape read again. It reports whether anybody may have relied on the old one.
func (c *catalog) doubtShape(kind schema.GroupVersionKind) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shapes[kind].read.IsZero() && object.IsBuiltInGroup(kind.Group) {
		return false
	}
	c.epoch++
	delete(c.shapes, kind)
	_, relied := c.generations[kind]
	if relied {
		c.generations[kind]++
	}
	return relied
}

// IsBuiltIn reports whether a kind is one of Kubernetes' own. A definition can add a kind even to a built-in group.
func (c *catalog) IsBuiltIn(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	if builtInGroup := object.IsBuiltInGroup(kind.Group); !builtInGroup || !strings.Contains(kind.Group, ".") {
		return builtInGroup, nil
	}
	s, err := c.Shape(ctx, kind)
	return err == nil && s.Digest() == "", err
}

// lookup returns table[kind], after one shared call of load if the table lacks it.
func lookup[V any](c *catalog, table map[schema.GroupVersionKind]V, kind schema.GroupVersionKind, key string,
	load func() (map[schema.GroupVersionKind]V, error),
) (value V, found bool, err error) {
	c.mu.Lock()
	value, found = table[kind]
	epoch := c.epoch
	c.mu.Unlock()
	if found {
		return value, true, nil
	}
	loaded, err, _ := c.flight.Do(fmt.Sprint(key, " ", epoch), func() (any, error) {
		values, err := load()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.epoch == epoch {
			for k, v := range values {
				table[k] = v
			}
		}
		return values, err
	})
	value, found = loaded.(map[schema.GroupVersionKind]V)[kind]
	return value, found, err
}

// Resource returns where a kind is served, or an *object.NotServedError.
func (c *catalog) Resource(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	gv := kind.GroupVersion()
	resource, found, err := lookup(c, c.resources, kind, apiPath(gv), func() (map[schema.GroupVersionKind]Resource, error) {
		var list metav1.APIResourceList
		if err := c.getJSON(ctx, apiPath(gv), &list); err != nil {
			return nil, fmt.Errorf("asking the cluster about %s: %w", gv, err)
		}
		resources := map[schema.GroupVersionKind]Resource{}
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") {
				resources[gv.WithKind(r.Kind)] = Resource{
					GVR: gv.WithResource(r.Name), Namespaced: r.Namespaced,
					Listable: slices.Contains(r.Verbs, "list"), Watchable: slices.Contains(r.Verbs, "watch"),
				}
			}
		}
		return resources, nil
	})
	if err == nil && !found {
		err = &object.NotServedError{Kind: kind}
	}
	return resource, err
}

// ServedVersion returns a version in which the kind is served.
func (c *catalog) ServedVersion(ctx context.Context, kind schema.GroupKind) (schema.GroupVersionKind, bool, error) {
	var group metav1.APIGroup
	if kind.Group == "" {
		group.Versions = []metav1.GroupVersionForDiscovery{{Version: "v1"}}
	} else if err := c.getJSON(ctx, "/apis/"+kind.Group, &group); err != nil {
		return schema.GroupVersionKind{}, false, fmt.Errorf("asking the cluster about %s: %w", kind.Group, err)
	}
	for _, v := range group.Versions {
		if _, err := c.Resource(ctx, kind.WithVersion(v.Version)); !IsNotServed(err) {
			return kind.WithVersion(v.Version), err == nil, err
		}
	}
	return schema.GroupVersionKind{}, false, nil
}

// Shape returns how the server merges a kind. A custom kind's shape comes from its definition,
// because the published OpenAPI lags behind a change to it.
func (c *catalog) Shape(ctx context.Context, kind schema.GroupVersionKind) (*shape.Shape, error) {
	resource, err := c.Resource(ctx, kind)
	if err != nil {
		return nil, err
	}
	if strings.Contains(kind.Group, ".") { // A definition's group must hold a dot.
		known, found, err := lookup(c, c.shapes, kind, "definition "+kind.String(), func() (shapeTable, error) {
			return c.definedShape(ctx, kind, resource.GVR)
		})
		if found || err != nil {
			return known.Shape, err
		}
	}
	known, found, err := lookup(c, c.shapes, kind, "openapi "+kind.GroupVersion().String(), func() (shapeTable, error) {
		return c.publishedShapes(ctx, kind.GroupVersion())
	})
	if err == nil && !found {
		return shape.Schemaless(), nil // The server merges such a kind without a schema too.
	}
	return known.Shape, err
}

type shapeTable = map[schema.GroupVersionKind]knownShape

func (c *catalog) definedShape(ctx context.Context, kind schema.GroupVersionKind, gvr schema.GroupVersionResource) (shapeTable, error) {
	body, err := c.getRaw(ctx, "/apis/"+object.CRD.Group+"/v1/customresourcedefinitions/"+gvr.GroupResource().String())
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the definition of %s: %w", kind.Kind, err)
	}
	s, err := shape.FromCRD(body, kind.Version)
	if err != nil {
		return nil, err
	}
	return shapeTable{kind: {s, time.Now()}}, nil
}

func (c *catalog) publishedShapes(ctx context.Context, gv schema.GroupVersion) (shapeTable, error) {
	body, err := c.getRaw(ctx, "/openapi/v3"+apiPath(gv))
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the schema of %s: %w", gv, err)
	}
	shapes, err := shape.FromOpenAPI(body)
	table := shapeTable{}
	var read time.Time
	if !object.IsBuiltInGroup(gv.Group) {
		read = time.Now()
	}
	for kind, s := range shapes {
		if kind.GroupVersion() == gv {
			table[kind] = knownShape{s, read}
		}
	}
	return table, err
}

func apiPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

func (c *catalog) getRaw(ctx context.Context, path string) ([]byte, error) {
	return c.client.rest.Get().AbsPath(path).SetHeader("Accept", "application/json").Timeout(c.client.Timeout).DoRaw(ctx)
}

// getJSON leaves into empty when the path does not exist.
func (c *catalog) getJSON(ctx context.Context, path string, into any) error {
	body, err := c.getRaw(ctx, path)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}
