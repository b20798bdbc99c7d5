package gate

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

var (
	self = object.Owner{Namespace: "system", Repo: "shop", Bundle: "web"}
	noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

	configMap  = object.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "a"}
	claim      = object.Ref{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"}
	volume     = object.Ref{APIVersion: "v1", Kind: "PersistentVolume", Name: "disk"}
	job        = object.Ref{APIVersion: "batch/v1", Kind: "Job", Namespace: "shop", Name: "migrate"}
	set        = object.Ref{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: "shop", Name: "db"}
	database   = object.Ref{APIVersion: "example.com/v1", Kind: "Database", Namespace: "shop", Name: "db"}
	namespace  = object.NamespaceRef("shop")
	definition = object.CRDRef("databases.example.com")
)

// request returns one for which all four proofs hold, unless the object's kind has a guard.
func request(purpose Purpose, ref object.Ref) Request {
	live := ref.Empty()
	live.SetUID("applied")
	self.Mark(live)
	if ref.Is(object.CRD) {
		live.Object["spec"] = map[string]any{"group": "example.com", "names": map[string]any{"kind": "Database"}}
	}
	return Request{
		Purpose: purpose, Owner: self, Options: bundle.Options{ReleaseName: "web", Force: purpose == Recreate},
		Entry: record.Entry{Ref: ref, UID: "applied"}, Live: live, Desired: ref.Empty(),
		Demand: &Demand{Scope: api.PruneAll, Polled: true}, Order: &Order{}, Survey: &Survey{BuiltIn: ref != database},
	}
}

type edit = func(*Request)

func annotate(obj *object.Object, key, value string) {
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = value
	obj.SetAnnotations(annotations)
}

func annotated(key, value string) edit { return func(r *Request) { annotate(r.Live, key, value) } }

func markedBy(owner object.Owner) edit { return func(r *Request) { owner.Mark(r.Live) } }

// managed adds a manager that last wrote some minutes after noon, and that owns an annotation.
func managed(manager string, minutes time.Duration, key string) edit {
	return func(r *Request) {
		fields := metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{".":{},"f:` + key + `":{}}}}`)
		entry := metav1.ManagedFieldsEntry{Manager: manager, Time: &metav1.Time{Time: noon.Add(minutes * time.Minute)}, FieldsV1: fields}
		r.Live.SetManagedFields(append(r.Live.GetManagedFields(), entry))
	}
}

func withData(change func(*Data)) edit {
	return func(r *Request) {
		data := Data{Live: claim.Empty(), Owners: []Owner{{Kind: set.GVK().GroupKind(), UID: "between"}, {Kind: database.GVK().GroupKind(), UID: "other"}}}
		change(&data)
		r.Survey.Data = append(r.Survey.Data, data)
	}
}

func status(fields map[string]any) edit { return func(r *Request) { r.Live.Object["status"] = fields } }

func ended(condition string) edit {
	return status(map[string]any{"conditions": []any{map[string]any{"type": condition, "status": "True"}}})
}

func finalized(names ...string) edit { return func(r *Request) { r.Live.SetFinalizers(names) } }

func rolledBack(arrival record.Arrival) edit {
	return func(r *Request) {
		r.Demand.Scope, r.Demand.Seen = api.PruneUndoneOnly, noon
		r.Entry.Arrival = arrival
	}
}

func abandoned(policies ...string) edit {
	return func(r *Request) { r.Entry.DeletePolicies = policies }
}

func TestDecide(t *testing.T) {
	var (
		allow       = annotated(PruneAnnotation, "true")
		consent     = func(r *Request) { annotate(r.Desired, "plumbline.dev/recreate", "true") }
		adopted     = func(r *Request) { r.Entry.Adopted = true }
		unmarked    = func(r *Request) { r.Live.SetAnnotations(nil) }
		replaced    = func(r *Request) { r.Live.SetUID("another") }
		takeOver    = func(r *Request) { r.Options.TakeOwnership = true }
		removed     = func(r *Request) { r.Removed = true }
		keep        = func(r *Request) { r.Options.KeepResources = true }
		wanted      = func(r *Request) { r.Demand.WantedBy = "api" }
		owning      = func(r *Request) { r.Demand.Dependent = "Secret shop/login" }
		doubted     = func(r *Request) { r.Demand.Doubt = "bundle api is not rendered" }
		unpolled    = func(r *Request) { r.Demand.Polled = false }
		unsurveyed  = func(r *Request) { r.Survey = nil }
		mayDeleteNS = func(r *Request) { r.Options.DeleteNamespace = true }
		mayDeleteCR = func(r *Request) { r.Options.DeleteCRDResources = true }
		ownsClaim   = withData(func(d *Data) { d.Owners[1].UID = "applied" })
		otherClaim  = withData(func(*Data) {})
		finalizing  = func(r *Request) { r.Order.Finalizing = "Database shop/db" }
		deleted     = func(r *Request) { r.Live.SetDeletionTimestamp(&metav1.Time{Time: noon}) }
		theirs      = annotated(helmRelease, "theirs")
	)
	for name, c := range map[string]struct {
		purpose Purpose
		ref     object.Ref
		edits   []edit
		want    Outcome
		says    string
	}{
		"all four proofs":                  {Prune, configMap, nil, Proven, ""},
		"no purpose":                       {0, configMap, nil, Unproven, ""},
		"nobody asked":                     {Prune, configMap, []edit{func(r *Request) { r.Demand = nil }}, Unproven, ""},
		"no order":                         {Prune, configMap, []edit{func(r *Request) { r.Order = nil }}, Unproven, ""},
		"an empty demand":                  {Prune, configMap, []edit{func(r *Request) { r.Demand = &Demand{} }}, Blocked, "the hub"},
		"gone":                             {Prune, configMap, []edit{func(r *Request) { r.Live = nil }}, Released, "gone"},
		"ours: mark was wiped":             {Prune, configMap, []edit{unmarked}, Proven, ""},
		"ours: a namesake":                 {Prune, configMap, []edit{replaced}, Released, "not the object"},
		"ours: unanswered write":           {Prune, configMap, []edit{replaced, func(r *Request) { r.Entry.Attempted = []record.Manifest{[]byte("{}")} }}, Proven, ""},
		"ours: another bundle's":           {Prune, configMap, []edit{markedBy(object.Owner{Namespace: "system", Repo: "shop", Bundle: "api"})}, Released, "bundle api"},
		"ours: an old mark, put back":      {Prune, configMap, []edit{markedBy(object.Owner{Namespace: "system", Repo: "shop", Bundle: "api"}), managed("kubectl", 1, object.OwnerAnnotation)}, Proven, ""},
		"ours: record was lost":            {Prune, configMap, []edit{replaced, func(r *Request) { r.Entry.Unproven = true }}, Protected, "record was lost"},
		"ours: adopted":                    {Prune, configMap, []edit{adopted}, Protected, "existed before"},
		"ours: adopted, allowed":           {Prune, configMap, []edit{adopted, allow}, Proven, ""},
		"ours: adopted, spared":            {Prune, configMap, []edit{adopted, removed, keep}, Spared, "keepResources"},
		"ours: another release":            {Prune, configMap, []edit{theirs, managed("helm", 1, helmRelease)}, Released, "Helm release theirs"},
		"ours: our own release":            {Prune, configMap, []edit{annotated(helmRelease, "web"), managed("helm", 1, helmRelease)}, Proven, ""},
		"ours: our earlier name":           {Prune, configMap, []edit{theirs, managed("plumbline", 1, helmRelease)}, Proven, ""},
		"ours: Argo CD's":                  {Prune, configMap, []edit{annotated("argocd.argoproj.io/tracking-id", "app:/ConfigMap:shop/a")}, Released, "Argo CD"},
		"ours: taken from a release":       {Prune, configMap, []edit{theirs, takeOver, managed("helm", 1, helmRelease), managed("plumbline", 2, "x")}, Proven, ""},
		"ours: taken back by that release": {Prune, configMap, []edit{theirs, takeOver, managed("helm", 3, helmRelease), managed("plumbline", 2, "x")}, Released, "theirs"},

		"unwanted: moving":                       {Prune, configMap, []edit{wanted}, Wanted, "bundle api"},
		"unwanted: lives on":                     {Prune, configMap, []edit{func(r *Request) { r.Demand.Successor = "a hook" }}, Released, "lives on"},
		"unwanted: in doubt":                     {Prune, configMap, []edit{doubted}, Blocked, "not rendered"},
		"unwanted: not polled":                   {Prune, configMap, []edit{unpolled}, NeedsPoll, "another repository"},
		"unwanted: the hub is silent":            {Prune, configMap, []edit{func(r *Request) { r.Demand.Scope = api.PruneNothing }}, Blocked, "the hub"},
		"unwanted: an unknown scope":             {Prune, configMap, []edit{func(r *Request) { r.Demand.Scope = "Some" }}, Blocked, "the hub"},
		"no grant":                               {Prune, configMap, []edit{func(r *Request) { r.Demand.Scope = OnlyAnnotated }}, Protected, "no grant"},
		"no grant, annotated":                    {Prune, claim, []edit{allow, func(r *Request) { r.Demand.Scope = OnlyAnnotated }}, Proven, ""},
		"rollback: created by the undone commit": {Prune, configMap, []edit{rolledBack(record.Arrival{Seen: noon.Add(1)})}, Proven, ""},
		"rollback: moved by the undone commit":   {Prune, configMap, []edit{rolledBack(record.Arrival{Seen: noon.Add(1), From: "api"})}, Blocked, "from bundle api"},
		"rollback: older":                        {Prune, configMap, []edit{rolledBack(record.Arrival{Seen: noon})}, Blocked, "not known"},
		"rollback: of unknown age":               {Prune, configMap, []edit{rolledBack(record.Arrival{})}, Blocked, "not known"},

		"spared: keepResources":   {Prune, configMap, []edit{removed, keep}, Spared, "keepResources"},
		"spared: only on removal": {Prune, configMap, []edit{keep}, Proven, ""},
		"spared: Helm's policy":   {Prune, claim, []edit{annotated(resourcePolicy, " Keep ")}, Spared, "resource-policy"},
		"spared: in git only": {Prune, configMap, []edit{func(r *Request) {
			r.Entry.Applied = []byte(`{"metadata":{"annotations":{"plumbline.dev/prune":"false"}}}`)
		}}, Spared, "false"},
		"spared: not while it may move":    {Prune, configMap, []edit{removed, keep, doubted}, Blocked, "not rendered"},
		"harmless: not surveyed":           {Prune, configMap, []edit{unsurveyed, unpolled}, NeedsSurvey, ""},
		"harmless: a wait costs nothing":   {Prune, configMap, []edit{unsurveyed, doubted}, Blocked, ""},
		"harmless: claim":                  {Prune, claim, []edit{doubted, unpolled, unsurveyed}, Protected, "its data"},
		"harmless: claim that is moving":   {Prune, claim, []edit{wanted}, Wanted, ""},
		"harmless: claim, allowed":         {Prune, claim, []edit{allow}, Proven, ""},
		"harmless: volume":                 {Prune, volume, nil, Protected, "its data"},
		"harmless: definition":             {Prune, definition, nil, Protected, "deleteCRDResources"},
		"harmless: definition, allowed":    {Prune, definition, []edit{mayDeleteCR}, Proven, ""},
		"harmless: from crds/":             {Prune, definition, []edit{mayDeleteCR, func(r *Request) { r.Entry.ChartCRD = true }}, Protected, "crds/"},
		"harmless: an owner's definition":  {Prune, definition, []edit{mayDeleteCR, otherClaim}, Protected, "PersistentVolumeClaim shop/data"},
		"harmless: Plumbline's definition": {Prune, definition, []edit{allow, func(r *Request) { r.Live.Object["spec"] = map[string]any{"group": "plumbline.dev"} }}, Protected, "the agent"},
		"harmless: namespace":              {Prune, namespace, nil, Protected, "deleteNamespace"},
		"harmless: namespace, allowed":     {Prune, namespace, []edit{mayDeleteNS}, Proven, ""},
		"harmless: namespace with a claim": {Prune, namespace, []edit{mayDeleteNS, otherClaim}, Protected, "shop/data"},
		"harmless: owner":                  {Prune, database, []edit{owning}, Protected, "Secret shop/login"},
		"harmless: owner, allowed":         {Prune, database, []edit{owning, allow}, Proven, ""},
		"harmless: namespace in use":       {Prune, namespace, []edit{allow, func(r *Request) { r.Demand.Contents = "Service shop/api" }}, Protected, "Service shop/api"},
		"harmless: system namespace":       {Prune, object.NamespaceRef("kube-public"), []edit{allow}, Protected, "needs this namespace"},
		"harmless: the agent's namespace":  {Prune, object.NamespaceRef("system"), []edit{mayDeleteNS}, Protected, "needs this namespace"},
		"harmless: owns a claim":           {Prune, database, []edit{allow, ownsClaim}, Protected, "shop/data"},
		"harmless: another's claim":        {Prune, database, []edit{otherClaim}, Proven, ""},
		"harmless: the claim may go": {Prune, database, []edit{withData(func(d *Data) {
			d.Owners[1].UID = "applied"
			annotate(d.Live, PruneAnnotation, "true")
		})}, Proven, ""},
		"harmless: a pod's scratch space": {Prune, set, []edit{withData(func(d *Data) {
			d.Owners = []Owner{{Kind: object.Pod, UID: "pod"}, {UID: "applied"}}
			d.Live.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod"}})
		})}, Proven, ""},
		"harmless: the agent runs on it": {Prune, configMap, []edit{allow, func(r *Request) { r.Survey.Agent = map[object.ID]bool{configMap.ID(): true} }}, Protected, "the agent"},

		"order: terminating":             {Prune, database, []edit{deleted, finalized("example.com/backup")}, Terminating, "example.com/backup"},
		"order: others are applying":     {Prune, configMap, []edit{func(r *Request) { r.Order.Applying = true }}, Blocked, "comes last"},
		"order: in use":                  {Prune, configMap, []edit{func(r *Request) { r.Order.UsedBy = "Deployment shop/web" }}, Blocked, "Deployment shop/web"},
		"order: a controller's part":     {Prune, configMap, []edit{finalizing}, Blocked, "Database shop/db"},
		"order: needs a controller too":  {Prune, configMap, []edit{finalizing, finalized("example.com/backup")}, Proven, ""},
		"order: Kubernetes finalizes it": {Prune, configMap, []edit{finalizing, finalized("kubernetes.io/x", "orphan")}, Blocked, ""},
		"abandoned hook: runs":           {Prune, job, []edit{abandoned(hookSucceeded)}, Blocked, "still runs"},
		"abandoned hook: outlives":       {Prune, job, []edit{abandoned(hookSucceeded), removed}, Released, "hook"},
		"abandoned hook: succeeded":      {Prune, job, []edit{abandoned(hookSucceeded), ended("Complete")}, Proven, ""},
		"abandoned hook: failed":         {Prune, job, []edit{abandoned(hookSucceeded), ended("Failed")}, Released, "hook"},
		"abandoned hook: needed":         {Prune, configMap, []edit{abandoned(hookSucceeded), func(r *Request) { r.Order.HookRunning = true }}, Blocked, "may still need"},

		"recreate: forced":                 {Recreate, job, nil, Proven, ""},
		"recreate: not forced":             {Recreate, job, []edit{func(r *Request) { r.Options.Force = false }}, Protected, "plumbline.dev/recreate"},
		"recreate: forced claim":           {Recreate, claim, nil, Protected, "plumbline.dev/recreate"},
		"recreate: claim with consent":     {Recreate, claim, []edit{consent}, Proven, ""},
		"recreate: forced custom":          {Recreate, database, nil, Protected, "may be a guard"},
		"recreate: custom with consent":    {Recreate, database, []edit{consent}, Proven, ""},
		"recreate: owner of a claim":       {Recreate, database, []edit{consent, ownsClaim}, Protected, "shop/data"},
		"recreate: claims are orphaned":    {Recreate, set, []edit{ownsClaim}, Proven, ""},
		"recreate: adopted":                {Recreate, job, []edit{adopted}, Protected, "existed before"},
		"recreate: under an older hub":     {Recreate, job, []edit{consent, doubted}, Blocked, ""},
		"hook: our last run":               {ReplaceHook, job, nil, Proven, ""},
		"hook: a stranger's":               {ReplaceHook, job, []edit{unmarked}, Released, "takeOwnership"},
		"hook: a stranger's, taken over":   {ReplaceHook, job, []edit{unmarked, takeOver}, Proven, ""},
		"hook: left by Helm":               {ReplaceHook, job, []edit{unmarked, annotated("helm.sh/hook", "pre-install")}, Proven, ""},
		"hook: also an object":             {ReplaceHook, configMap, []edit{wanted}, Wanted, ""},
		"hook: holds data":                 {ReplaceHook, claim, []edit{allow}, Protected, "holds data"},
		"hook: owns a claim":               {CleanUpHook, database, []edit{ownsClaim}, Protected, "shop/data"},
		"hook: cleans up only what is its": {CleanUpHook, job, []edit{unmarked, takeOver}, Released, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := request(c.purpose, c.ref)
			for _, edit := range c.edits {
				edit(&r)
			}
			permit, verdict := Decide(r)
			if verdict.Outcome != c.want || !strings.Contains(verdict.Reason, c.says) {
				t.Errorf("got %+v, want outcome %d that says %q", verdict, c.want, c.says)
			}
			server := &recorder{}
			err := permit.Delete(t.Context(), server)
			if sent := server.uid != ""; sent != (c.want == Proven) || !sent && !errors.Is(err, ErrNoPermit) {
				t.Errorf("the permit sent a deletion: %t, with the error %v", sent, err)
			}
		})
	}
}

const hookSucceeded = "hook-succeeded"

type recorder struct {
	uid         types.UID
	propagation metav1.DeletionPropagation
}

func (r *recorder) Delete(_ context.Context, live *object.Object, propagation metav1.DeletionPropagation) error {
	r.uid, r.propagation = live.GetUID(), propagation
	return nil
}

func TestWhatBecomesOfDependents(t *testing.T) {
	running := map[string]any{"active": int64(1)}
	for _, c := range []struct {
		purpose Purpose
		ref     object.Ref
		status  map[string]any
		want    metav1.DeletionPropagation
	}{
		{Prune, job, running, metav1.DeletePropagationBackground},
		{Prune, set, nil, metav1.DeletePropagationBackground},
		{Recreate, set, nil, metav1.DeletePropagationOrphan},
		{ReplaceHook, job, nil, metav1.DeletePropagationBackground},
		{ReplaceHook, job, running, metav1.DeletePropagationForeground},
		{Recreate, job, map[string]any{"terminating": int64(1)}, metav1.DeletePropagationForeground},
	} {
		r := request(c.purpose, c.ref)
		status(c.status)(&r)
		permit, _ := Decide(r)
		server := &recorder{}
		if err := permit.Delete(t.Context(), server); err != nil || server.propagation != c.want {
			t.Errorf("purpose %d of %s with status %v: got %q and %v, want %q", c.purpose, c.ref, c.status, server.propagation, err, c.want)
		}
		if lingers := c.want != metav1.DeletePropagationBackground; permit.Lingers() != lingers {
			t.Errorf("purpose %d of %s: lingers is %t", c.purpose, c.ref, !lingers)
		}
	}
}
