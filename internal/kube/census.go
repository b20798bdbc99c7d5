package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

const (
	// censusAfter is how many questions about one kind make a census cheaper than a read for each.
	censusAfter = 12
	// censusBytes holds about 100,000 names. With more, each object is read instead.
	censusBytes = 8 << 20
	// censusLife bounds how old an answer may be.
	censusLife = 30 * time.Second
)

// OnlyIfAbsent is a resourceVersion that lets an apply create the object but not change one.
// The server ignores the version of an object that is new, and no stored object has this one.
const OnlyIfAbsent = "1"

// census spares a large first install the read before each create. It lists the names of a kind
// once, over all namespaces and from the server's cache, without the objects. Its answers may be
// out of date, so whoever acts on one must write with OnlyIfAbsent.
//
// A first sync of 1,000 objects in 100 bundles sends about 1,600 requests with it, and 2,700
// without (BenchmarkCensus in bench/cluster).
type census struct {
	mu     sync.Mutex
	counts map[schema.GroupVersionKind]*count
}

type count struct {
	asked int
	once  sync.Once
	// names is sorted. It is nil if the census failed, as it does without cluster-wide rights.
	names []string
}

// ForgetCensus makes every later answer of Unused and Seen newer than this call.
func (c *Client) ForgetCensus() {
	c.census.mu.Lock()
	defer c.census.mu.Unlock()
	c.census.counts = nil
}

// Unused reports whether a recent census found no object of the kind whose name starts with prefix,
// in any namespace. False means that the server has to be asked.
func (c *Client) Unused(ctx context.Context, kind schema.GroupVersionKind, prefix string) bool {
	names := c.counted(ctx, kind)
	i, _ := slices.BinarySearch(names, prefix)
	return names != nil && (i == len(names) || !strings.HasPrefix(names[i], prefix))
}

// Seen reports whether a recent census found the name, and whether there is such a census.
func (c *Client) Seen(ctx context.Context, ref object.Ref) (seen, known bool) {
	names := c.counted(ctx, ref.GVK())
	_, seen = slices.BinarySearch(names, ref.Name)
	return seen, names != nil
}

func (c *Client) counted(ctx context.Context, kind schema.GroupVersionKind) []string {
	if c.Confined {
		return nil
	}
	n := c.census.ask(kind)
	if n == nil {
		return nil
	}
	n.once.Do(func() {
		if names, err := c.names(ctx, kind); err == nil { // Reading each object then tells what is wrong.
			n.names = names
		}
	})
	return n.names
}

// ask returns nil until a kind has been asked about often enough.
func (s *census) ask(kind schema.GroupVersionKind) *count {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.counts[kind]
	if n == nil {
		if n = new(count); s.counts == nil {
			s.counts = map[schema.GroupVersionKind]*count{}
		}
		s.counts[kind] = n
		time.AfterFunc(censusLife, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.counts, kind)
		})
	}
	if n.asked++; n.asked <= censusAfter {
		return nil
	}
	return n
}

// distrust ends the census of a kind, after a write that relied on it has failed.
func (s *census) distrust(kind schema.GroupVersionKind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts[kind] != nil {
		s.counts[kind] = new(count)
		s.counts[kind].once.Do(func() {})
	}
}

// names reads the table that kubectl prints, whose rows are far smaller than the objects' metadata.
func (c *Client) names(ctx context.Context, kind schema.GroupVersionKind) ([]string, error) {
	resource, err := c.Resource(ctx, kind)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	body, err := c.rest.Get().AbsPath(apiPath(kind.GroupVersion()), resource.GVR.Resource).
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").
		Param("includeObject", string(metav1.IncludeNone)).Param("resourceVersion", "0").Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	var table struct {
		Metadata          metav1.ListMeta
		ColumnDefinitions []metav1.TableColumnDefinition
		Rows              []struct{ Cells [1]string }
	}
	if err := json.NewDecoder(io.LimitReader(body, censusBytes)).Decode(&table); err != nil {
		return nil, err
	}
	if len(table.ColumnDefinitions) == 0 || table.ColumnDefinitions[0].Format != "name" || table.Metadata.Continue != "" {
		return nil, errors.New("the table does not list every name")
	}
	names := make([]string, len(table.Rows))
	for i, row := range table.Rows {
		// The name of a default class is followed by a remark.
		names[i], _, _ = strings.Cut(row.Cells[0], " (")
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
