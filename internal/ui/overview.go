package ui

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

const (
	rowsPerPage, columnsPerPage = 50, 30
	// With more columns than this, cells show a sign in place of the state's name.
	roomyColumns = 7
	maxConcerns  = 8
)

// paged is one page of a list. Its number lives in the URL.
type paged[T any] struct {
	items []T
	pager
}

type pager struct {
	noun               string
	first, last, total int
	previous, next     string
}

func paginate[T any](all []T, size int, noun string, u *url.URL) paged[T] {
	parameter, pages := noun+"-page", max(1, (len(all)+size-1)/size)
	number, _ := strconv.Atoi(u.Query().Get(parameter)) // Anything else is the first page.
	number = min(max(number, 1), pages)
	to := func(number int) string {
		if number < 1 || number > pages {
			return ""
		}
		query := u.Query()
		query.Set(parameter, strconv.Itoa(number))
		return u.EscapedPath() + "?" + query.Encode()
	}
	first, last := (number-1)*size, min(number*size, len(all))
	return paged[T]{all[first:last], pager{noun, first + 1, last, len(all), to(number - 1), to(number + 1)}}
}

// filter is what the URL asks to see.
type filter struct {
	text, repo, labels string
	state              api.State
	selector           labels.Selector
	// problem says why the labels are no selector.
	problem string
}

func filterOf(u *url.URL) filter {
	q := u.Query()
	f := filter{text: q.Get("q"), repo: q.Get("repo"), labels: q.Get("labels"), state: api.State(q.Get("state"))}
	var err error
	if f.selector, err = labels.Parse(f.labels); err != nil {
		f.selector, f.problem = labels.Nothing(), "The labels are not a selector. Write them as for kubectl, such as env=prod,region!=eu."
	}
	return f
}

func (f filter) active() bool { return f.text != "" || f.repo != "" || f.labels != "" || f.state != "" }

// names reports whether each word of the search is part of one of the names.
func (f filter) names(names ...string) bool {
	for word := range strings.FieldsSeq(strings.ToLower(f.text)) {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(strings.ToLower(name), word) }) {
			return false
		}
	}
	return true
}

func (f filter) selects(c *cluster) bool { return f.selector.Matches(labels.Set(c.labels())) }

// apply keeps the bundles and the clusters that have a matching cell.
func (f filter) apply(all *fleet) (bundles []*bundle, clusters []*cluster) {
	if !f.active() {
		return all.bundles, all.clusters
	}
	selected := slices.DeleteFunc(slices.Clone(all.clusters), func(c *cluster) bool { return !f.selects(c) })
	matching := map[*cluster]bool{}
	for _, b := range all.bundles {
		if f.repo != "" && b.repo != f.repo {
			continue
		}
		// A bundle can match as a whole: it may have no cell, or none that the visitor may read.
		matches := f.labels == "" && f.names(b.name, b.repo) && (f.state == "" || b.state() == f.state || b.matching(f.state) > 0)
		for _, c := range selected {
			if !all.partial && f.state != "" && b.matching(f.state) == 0 {
				break
			}
			if f.allowsStateAt(b, c) && f.names(b.name, b.repo, c.name) {
				matches, matching[c] = true, true
			}
		}
		if matches {
			bundles = append(bundles, b)
		}
	}
	return bundles, slices.DeleteFunc(selected, func(c *cluster) bool { return !matching[c] })
}

// allowsStateAt goes by the hub's sums where a deployment may not be read: it matches if both sums have the state.
func (f filter) allowsStateAt(b *bundle, c *cluster) bool {
	state := stateAt(b, c)
	if state == "" || f.state == "" || state == f.state {
		return state != ""
	}
	if at := b.cells[c.site]; at != nil {
		return f.state == api.Modified && at.hasDrift()
	}
	drifted := f.state == api.Modified && c.hub.Status.Summary.Drifted > 0
	return b.matching(f.state) > 0 && (drifted || c.states.of(f.state) > 0)
}

// stateAt is empty where the bundle is not deployed.
func stateAt(b *bundle, c *cluster) api.State {
	if at := b.cells[c.site]; at != nil {
		return at.state
	} else if c.closed {
		return unknown
	}
	return ""
}

type overview struct {
	*fleet

	filter   filter
	concerns []concern
	// troubled is set if anything needs attention, whatever the filter.
	troubled bool
	rows     paged[*bundle]
	columns  paged[*cluster]
}

func (o overview) dense() bool { return len(o.columns.items) > roomyColumns }

// manyDeployments take long enough to list for the overview to show the hub's sums first.
const manyDeployments = 1000

func overviewPage(_ context.Context, v *visit, f *fleet) (page, error) {
	u := v.request.URL
	o := overview{fleet: f, filter: filterOf(u)}
	o.concerns = concerns(f, o.filter)
	o.troubled = len(o.concerns) > 0 || o.filter.active() && len(concerns(f, filter{selector: labels.Everything()})) > 0
	bundles, clusters := o.filter.apply(f)
	o.rows, o.columns = paginate(bundles, rowsPerPage, "bundles", u), paginate(clusters, columnsPerPage, "clusters", u)
	title := "Overview"
	if len(o.concerns) > 0 {
		title = fmt.Sprintf("(%d) Overview", len(o.concerns))
	}
	return page{status: http.StatusOK, title: title, body: overviewBody(o)}, nil
}
