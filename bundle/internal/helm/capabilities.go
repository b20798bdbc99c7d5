package helm

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
)

// Questions is what the templates of one render asked through .Capabilities.
type Questions struct {
	// APIs holds the arguments of APIVersions.Has.
	APIs []string
	// AllAPIs is set if the list was used in any other way, such as by range.
	AllAPIs     bool
	KubeVersion bool

	// listInHand is set from when a template gets the list until it calls Has.
	listInHand bool
}

// askedCapabilities stands in for Helm's Capabilities, which cannot tell what was read of them.
// Its fields are exported so that Sprig's deepCopy keeps them.
type askedCapabilities struct {
	Kube        common.KubeVersion
	List        apiList
	HelmVersion any
}

// apiList has to be a plain list, for range, has and join. So it cannot point to its Questions, and renders does.
type apiList []string

// renders holds the Questions of the renders under way, by the address of their apiList.
var renders = struct {
	sync.Mutex
	questions map[*string]*Questions
}{questions: map[*string]*Questions{}}

// observe returns the .Capabilities for one render, and a function that ends it.
func observe(cluster *common.Capabilities) (*askedCapabilities, func() Questions) {
	list, asked := apiList(slices.Clone(cluster.APIVersions)), &Questions{}
	renders.Lock()
	defer renders.Unlock()
	renders.questions[&list[0]] = asked
	return &askedCapabilities{cluster.KubeVersion, list, cluster.HelmVersion}, func() Questions {
		renders.Lock()
		defer renders.Unlock()
		delete(renders.questions, &list[0])
		asked.AllAPIs = asked.AllAPIs || asked.listInHand
		return *asked
	}
}

// note changes the Questions of the list's render. A template's copy of the list counts for all
// renders under way, and a worker process has only one.
func (l apiList) note(change func(*Questions)) {
	renders.Lock()
	defer renders.Unlock()
	if own := renders.questions[&l[0]]; own != nil {
		change(own)
		return
	}
	for _, asked := range renders.questions {
		change(asked)
	}
}

// Has reports whether the cluster serves an API.
func (l apiList) Has(api string) bool {
	if len(l) == 0 { // A template has sliced it.
		return false
	}
	l.note(func(q *Questions) {
		q.listInHand = false
		if !slices.Contains(q.APIs, api) {
			q.APIs = append(q.APIs, api)
		}
	})
	return slices.Contains(l, api)
}

// APIVersions is Helm's field of that name.
func (c *askedCapabilities) APIVersions() apiList {
	c.List.note(func(q *Questions) {
		q.AllAPIs = q.AllAPIs || q.listInHand
		q.listInHand = true
	})
	return c.List
}

// KubeVersion is Helm's field of that name.
func (c *askedCapabilities) KubeVersion() *common.KubeVersion {
	c.List.note(func(q *Questions) { q.KubeVersion = true })
	return &c.Kube
}

// MarshalJSON gives toYaml and toJson what Helm would.
func (c *askedCapabilities) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct{ KubeVersion, APIVersions, HelmVersion any }{c.KubeVersion(), c.APIVersions(), c.HelmVersion})
}

// String is for a template that prints all of .Capabilities.
func (c *askedCapabilities) String() string {
	return fmt.Sprintf("{%v %v %v}", *c.KubeVersion(), c.APIVersions(), c.HelmVersion)
}
