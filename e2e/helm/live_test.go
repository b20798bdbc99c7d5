package helm

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// fields holds each leaf of an object by its path, such as /spec/ports/0/name.
type fields = map[string]string

// snapshot holds objects by their kind and name, and their namespace if that is not the release's.
type snapshot = map[string]fields

var (
	// uncompared are the fields that the server keeps for itself, and the agent's marks.
	uncompared = regexp.MustCompile(`^/status|^/metadata/(managedFields|resourceVersion|creationTimestamp|generation)|^/metadata/(labels|annotations)/plumbline\.dev/`)
	// allocated are the fields whose values the cluster picks.
	allocated = regexp.MustCompile(`(?i)[/.-]uid$|^/spec/clusterIP|nodePort$`)
	// bookkeeping are the objects that the cluster, Helm, the agent and the story make for themselves.
	bookkeeping = regexp.MustCompile(`^(Event|Lease|Endpoints|IPAddress|Namespace) |^ConfigMap (kube-root-ca\.crt|\$NS in default)|^ServiceAccount default\b|^Secret sh\.helm\.release\.|plumbline`)
)

func keyOf(kind, name string) string { return kind + " " + name }

func flatten(path string, value any, into fields) {
	switch value := value.(type) {
	case map[string]any:
		for name, child := range value {
			flatten(path+"/"+name, child, into)
		}
		if len(value) == 0 {
			into[path] = "{}"
		}
	case []any:
		for i, child := range value {
			flatten(fmt.Sprint(path, "/", i), child, into)
		}
	default:
		into[path] = fmt.Sprintf("%#v", value)
	}
}

// site is where one of the two programs deploys a release.
type site struct {
	*story
	client    dynamic.Interface
	discovery discovery.DiscoveryInterface
	// resources limits the comparison, on a cluster that has other users. Without it, every kind is compared.
	resources []string
	// before is what the site held at the start, and last what it held after the last step.
	before, last snapshot

	mu    sync.Mutex
	hooks []string
	// aliases has pairs of a generated name and what stands for it on both sites.
	aliases []string
}

func newSite(s *story, resources ...string) *site {
	config := s.cluster.Config(controlplane.Person)
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	s.must(err)
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	s.must(err)
	at := &site{story: s, client: client, discovery: kinds, resources: resources}
	if len(resources) == 0 {
		at.before = at.objects()
	}
	jobs, err := client.Resource(schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}).
		Namespace(s.name).Watch(s.Context(), metav1.ListOptions{ResourceVersion: "0"})
	s.must(err)
	go at.noteHooks(jobs)
	return at
}

// noteHooks records the Jobs that run as hooks, in order. Many are deleted before the step ends.
func (s *site) noteHooks(jobs watch.Interface) {
	for event := range jobs.ResultChan() {
		job, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type != watch.Added || job.GetAnnotations()["helm.sh/hook"] == "" {
			continue
		}
		name := job.GetName()
		s.mu.Lock()
		if prefix := job.GetGenerateName(); prefix != "" {
			name = fmt.Sprint(prefix, len(s.hooks))
			s.aliases = append(s.aliases, job.GetName(), name)
		}
		s.hooks = append(s.hooks, name)
		s.mu.Unlock()
	}
}

func (s *site) hooksRun() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.hooks, " ")
}

// served returns the resources that can be created and listed, each in its preferred version.
func (s *site) served() map[schema.GroupVersionResource]metav1.APIResource {
	groups, err := s.discovery.ServerPreferredResources()
	if !discovery.IsGroupDiscoveryFailedError(err) { // No container runs, so a chart's own API server never answers.
		s.must(err)
	}
	served := map[schema.GroupVersionResource]metav1.APIResource{}
	for _, group := range groups {
		version, err := schema.ParseGroupVersion(group.GroupVersion)
		s.must(err)
		for _, resource := range group.APIResources {
			if slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "create") {
				served[version.WithResource(resource.Name)] = resource
			}
		}
	}
	return served
}

// objects returns what has been deployed to the site, with $NS for the name of its namespace.
func (s *site) objects() snapshot {
	found := snapshot{}
	shared := len(s.resources) > 0
	for id, resource := range s.served() {
		if shared && !slices.Contains(s.resources, id.Resource) && !strings.HasPrefix(id.Group, s.name+".") {
			continue
		}
		namespace := ""
		if shared && resource.Namespaced {
			namespace = s.name
		}
		list, err := s.client.Resource(id).Namespace(namespace).List(s.Context(), metav1.ListOptions{})
		s.must(err)
		for _, item := range list.Items {
			if !shared || resource.Namespaced || strings.Contains(item.GetName(), s.name) {
				s.add(found, item)
			}
		}
	}
	return found
}

// neutral replaces the names that only this site has.
func (s *site) neutral() *strings.Replacer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.NewReplacer(append([]string{s.name, "$NS"}, s.aliases...)...)
}

func (s *site) add(found snapshot, item unstructured.Unstructured) {
	neutral := s.neutral()
	key := neutral.Replace(keyOf(item.GetKind(), item.GetName()))
	if namespace := item.GetNamespace(); namespace != "" && namespace != s.name {
		key += " in " + namespace
	}
	if len(item.GetOwnerReferences()) > 0 || item.GetDeletionTimestamp() != nil || bookkeeping.MatchString(key) || s.before[key] != nil {
		return
	}
	leaves := fields{}
	flatten("", item.Object, leaves)
	found[key] = fields{}
	for path, value := range leaves {
		if !uncompared.MatchString(path) {
			found[key][neutral.Replace(path)] = neutral.Replace(value)
		}
	}
}

// withoutChance replaces each value that two sites cannot share by whether the step has changed it.
// So a needless new password shows, and through its UID an object that was replaced.
func (s *site) withoutChance(now snapshot, random map[string][]string) snapshot {
	result := snapshot{}
	for key, object := range now {
		result[key] = maps.Clone(object)
		for path, value := range object {
			switch {
			case !allocated.MatchString(path) && !slices.Contains(random[key], path):
			case value == s.last[key][path]:
				result[key][path] = "as before"
			default:
				result[key][path] = "new"
			}
		}
	}
	return result
}

// differences describes how the agent's objects differ from Helm's.
func differences(byHelm, byAgent snapshot) (lines []string) {
	for key, want := range byHelm {
		got, exists := byAgent[key]
		if !exists {
			lines = append(lines, key+": only Helm has it")
			continue
		}
		either := maps.Clone(want)
		maps.Copy(either, got)
		for path := range either {
			if got[path] != want[path] {
				lines = append(lines, fmt.Sprintf("%s %s: Helm has (%.200s), the agent (%.200s)", key, path, want[path], got[path]))
			}
		}
	}
	for key := range byAgent {
		if byHelm[key] == nil {
			lines = append(lines, key+": only the agent has it")
		}
	}
	slices.Sort(lines)
	return lines
}
