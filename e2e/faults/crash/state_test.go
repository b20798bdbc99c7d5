package crash

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// state is a site as its user can see it, in words that are the same on every site.
type state struct {
	// present is what must follow from the last commit, and past what also depends on those before.
	present, past facts
	objects       []object.Object
	uids          map[string]types.UID
	// passwords holds those that are live, and released those of the deployed Helm revision.
	passwords, released []string
	// hooks counts the runs of each hook, and drawn the values of each password, by version of the chart.
	hooks, drawn map[string]int
}

type facts map[string]string

// differences returns a line for each fact in which got is not want.
func (got facts) differences(want facts) (lines []string) {
	all := maps.Clone(got)
	maps.Copy(all, want)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		switch {
		case want[key] == "":
			lines = append(lines, fmt.Sprintf("%s is left over: %s", key, got[key]))
		case got[key] == "":
			lines = append(lines, key+" is missing")
		case got[key] != want[key]:
			lines = append(lines, fmt.Sprintf("%s is\n\t%s, and without the crash\n\t%s", key, got[key], want[key]))
		}
	}
	return lines
}

func (s *site) anonymous(text string) string {
	return password.ReplaceAllString(strings.NewReplacer(s.name, "$NS", s.namespace, "agent").Replace(text), "$1")
}

func (s *site) state() state {
	s.Helper()
	st := s.deployed()
	s.addBookkeeping(&st)
	return st
}

// deployed is state without the records and the status.
func (s *site) deployed() state {
	s.Helper()
	st := state{present: facts{}, past: facts{}, uids: map[string]types.UID{}, hooks: map[string]int{}, drawn: map[string]int{}}
	s.addObjects(&st)
	hooks, passwords := s.witness.seen()
	for run, times := range hooks {
		if st.hooks[run.name+" "+s.anonymous(run.password)] += times; times > 1 {
			s.Errorf("hook %s ran %d times for one render", run.name, times)
		}
	}
	for p := range passwords {
		st.drawn[s.anonymous(p)]++
	}
	slices.Sort(st.passwords)
	slices.Sort(st.released)
	return st
}

func (s *site) addObjects(st *state) {
	// Without controllers a namespace never finishes deleting, so what is in it then counts as gone.
	namespace := s.get(object.NamespaceRef(s.app()))
	if namespace == nil || namespace.GetDeletionTimestamp() != nil {
		return
	}
	st.present["Namespace"], st.uids["Namespace"] = s.anonymous(fmt.Sprint(namespace.GetLabels())), namespace.GetUID()
	for _, kind := range [][2]string{{"v1", "ConfigMap"}, {"v1", "Secret"}, {"v1", "ServiceAccount"}, {"apps/v1", "Deployment"}, {"batch/v1", "Job"}} {
		if !s.kinds[kind[1]] {
			continue
		}
		for _, obj := range s.list(kind[0], kind[1], s.app(), "") {
			st.objects = append(st.objects, obj)
			switch key := kind[1] + " " + obj.GetName(); {
			case obj.GetLabels()["owner"] == "helm":
				s.addRevision(st, &obj)
			case !isHook(&obj):
				st.present[key], st.uids[key] = s.anonymous(contentOf(&obj)), obj.GetUID()
				st.passwords = append(st.passwords, passwordsIn(&obj)...)
			case obj.GetAnnotations()["helm.sh/hook-delete-policy"] == "hook-succeeded":
				st.present[key] = "a hook that was to be deleted"
			case object.At(obj.Object, "spec", "ttlSecondsAfterFinished") == nil:
				st.present[key] = "a hook that never expires"
			}
		}
	}
}

func (s *site) addRevision(st *state, obj *object.Object) {
	secret, err := kube.Decode[corev1.Secret](obj)
	s.must(err)
	stored, err := release.Decode(secret.Data["release"])
	s.must(err)
	st.past[secret.Name] = fmt.Sprint(secret.Labels["status"], " ", stored.Info.Status)
	if secret.Labels["status"] != "deployed" {
		return
	}
	objects, err := release.Objects(stored, true)
	s.must(err)
	st.present["the deployed revision"] += fmt.Sprintf("(chart %s, Fleet's: %t)", stored.Chart.Metadata.AppVersion, release.FromFleet(stored))
	for _, o := range objects {
		st.released = append(st.released, passwordsIn(o.Unstructured)...)
	}
}

func (s *site) addBookkeeping(st *state) {
	for _, secret := range s.list("v1", "Secret", s.namespace, "plumbline.dev/record-of="+s.name) {
		st.objects = append(st.objects, secret)
		st.present[s.anonymous("the record of "+secret.GetAnnotations()["plumbline.dev/bundle"])] += "(a Secret)"
	}
	for _, obj := range s.list(api.GroupVersion.String(), "BundleDeployment", s.namespace, object.RepoLabel+"="+s.name) {
		d, err := kube.Decode[api.BundleDeployment](&obj)
		s.must(err)
		key := s.anonymous("the status of " + d.Name)
		st.present[key] = s.anonymous(fmt.Sprint(d.Status.State, " ", d.Status.Message, d.Status.Warnings, d.Status.RetainedStatus, d.Status.ResourceCounts, d.Status.Resources))
		st.past[key] = fmt.Sprint("commit ", slices.Index(s.commits, d.Status.Commit), ", revisions: ", len(d.Status.History))
	}
	r, err := kube.Decode[api.GitRepo](s.get(status.Ref("GitRepo", s.namespace, s.name)))
	s.must(err)
	display := r.Status.Display
	st.present["the status of the repository"] = s.anonymous(fmt.Sprint(r.Status.Commit == s.commits[len(s.commits)-1], " ",
		display.State, " ", display.ReadyBundleDeployments, " ", display.Message, r.Status.RetainedStatus))
}
