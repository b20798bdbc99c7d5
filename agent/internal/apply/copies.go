package apply

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/link/downstream"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// CopySource returns the copy of one of a bundle's downstreamResources. What it reads with own, which has the agent's
// rights, stays watched. With neither a copy nor an error, the copy stays as the record has it.
type CopySource func(ctx context.Context, r bundle.Resource, own downstream.Reader) (*downstream.Copy, error)

// placedCopy is a copy with its manifest for the release namespace.
type placedCopy struct {
	*downstream.Copy
	desired record.Desired
}

// copies are a bundle's downstreamResources, as they were when its inputs were last read.
type copies []placedCopy

func (e *Executor) readCopies(ctx context.Context, r *record.Record) (all copies, err error) {
	d := e.source.Deployment
	for _, resource := range d.Options.DownstreamResources {
		c, err := e.source.Copies(ctx, resource, e.own.Named)
		if c == nil && err == nil {
			c, err = recordedCopy(r, object.ID{Kind: resource.Kind, Namespace: d.Options.Namespace, Name: resource.Name})
		}
		if err != nil {
			return nil, fmt.Errorf("downstreamResources: %w", err)
		}
		if c == nil {
			continue
		}
		placed, err := placeCopy(c, d)
		if err != nil {
			return nil, fmt.Errorf("downstreamResources: %s: %w", resource, err)
		}
		all = append(all, placed)
	}
	return all, nil
}

func recordedCopy(r *record.Record, id object.ID) (*downstream.Copy, error) {
	entry := r.Inventory[id]
	if !entry.Copy || entry.Applied == nil {
		return nil, nil
	}
	applied, err := record.Decode(entry.Applied)
	if err != nil {
		return nil, err
	}
	return downstream.Of(applied)
}

func placeCopy(c *downstream.Copy, d *bundle.Deployment) (placed placedCopy, err error) {
	obj, err := c.In(d.Options.Namespace)
	if err == nil {
		obj, err = diff.Clean(obj)
	}
	if err != nil {
		return placed, err
	}
	placed = placedCopy{c, record.Desired{Ref: object.RefOf(obj), Source: d.OptionsFile(), Copy: true}}
	placed.desired.Manifest, err = record.Encode(obj)
	return placed, err
}

// added returns the digest of a bundle's inputs with its copies. Without any it stays as it is.
func (all copies) added(inputs string) string {
	if len(all) == 0 {
		return inputs
	}
	text := []byte(inputs)
	for _, c := range all {
		text = append(text, c.desired.Manifest...)
	}
	return object.Digest(text)
}

func (all copies) find(kind, namespace, name string) *downstream.Copy {
	for _, c := range all {
		if c.desired.Ref.ID() == (object.ID{Kind: kind, Namespace: namespace, Name: name}) {
			return c.Copy
		}
	}
	return nil
}

// addCopies puts the copies among an operation's objects. They come last, because no release record lists them.
func (r *renderer) addCopies(ctx context.Context, op *record.Operation) error {
	for _, c := range r.source.copies {
		ref := c.desired.Ref
		fail := func(err error) error { return &diff.ObjectError{Ref: ref, Source: c.desired.Source, Err: err} }
		if err := r.cluster.Confinement.allows(ref.Namespace); err != nil {
			return fail(err)
		}
		defined := slices.Clone(op.Desired)
		for _, hook := range op.Hooks {
			defined = append(defined, hook.Desired)
		}
		if i := slices.IndexFunc(defined, func(d record.Desired) bool { return d.Ref.ID() == ref.ID() }); i >= 0 {
			return fail(fmt.Errorf("it is in downstreamResources, and also defined at %s; keep one", defined[i].Source))
		}
		isSource, err := r.isSource(ctx, c)
		if err != nil {
			return &core.ClusterError{Err: fail(err)}
		}
		if !isSource {
			op.Desired = append(slices.Clip(op.Desired), c.desired)
		}
	}
	return nil
}

// isSource reports whether a copy would take the place of its own source, which no bundle may change or delete.
func (r *renderer) isSource(ctx context.Context, c placedCopy) (bool, error) {
	if c.UID == "" || c.Namespace != c.desired.Ref.Namespace {
		return false, nil
	}
	live, err := r.cluster.Client.Get(ctx, c.desired.Ref)
	return live != nil && live.GetUID() == c.UID, err
}

// withoutCopies returns the objects that a render gave.
func withoutCopies(objects []record.Desired) []record.Desired {
	return slices.DeleteFunc(slices.Clone(objects), func(d record.Desired) bool { return d.Copy })
}

// copyReads shows a chart's lookup each copy as it is about to be, and not as the last deployment left it.
type copyReads struct {
	copies
	next http.RoundTripper
}

func (c copyReads) RoundTrip(r *http.Request) (*http.Response, error) {
	for _, placed := range c.copies {
		ref := placed.desired.Ref
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/api/v1/namespaces/"+ref.Namespace+"/"+strings.ToLower(ref.Kind)+"s/"+ref.Name) {
			return &http.Response{
				StatusCode: http.StatusOK, Request: r, Header: http.Header{"Content-Type": {"application/json"}},
				Body: io.NopCloser(bytes.NewReader(placed.desired.Manifest)),
			}, nil
		}
	}
	return c.next.RoundTrip(r)
}
