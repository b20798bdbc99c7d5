package simulation

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// The objects that controllers act on.
const (
	// operator puts a finalizer on widget, and takes it off again.
	operator, widget = "Deployment/operator", "Widget/w"
	// database owns databaseClaim. Every change to it is to an immutable field.
	database, databaseClaim = "StatefulSet/db", "PersistentVolumeClaim/data-db"
	// somebody keeps scratchClaim in the namespace scratch.
	scratch, scratchClaim = "Namespace/scratch", "PersistentVolumeClaim/notes"
)

var (
	configMaps = []string{"ConfigMap/a", "ConfigMap/b", "ConfigMap/c", "ConfigMap/d", "ConfigMap/e"}
	hooks      = []string{"Job/migrate", "Job/seed", "ConfigMap/c"}
	objects    = append([]string{operator, widget, database, scratch, "PersistentVolumeClaim/files", "PersistentVolume/disk"}, configMaps...)
	data       = []string{databaseClaim, scratchClaim, "PersistentVolumeClaim/files", "PersistentVolume/disk"}
)

// thing is one version of a live object. The oracle reads its fields, and the agent its object.
type thing struct {
	name             string
	uid, version     int
	created, changed time.Time
	// content is the version in git that it holds, or 0 after an edit by hand.
	content int
	mark    object.Owner
	// run is set on a hook. ownedBy is the UID of its owner, or 0.
	run     string
	ownedBy int
	// done is set on a Job that has ended, and on a Deployment that has rolled out. fails says how a Job ends.
	done, fails, finalizer bool
	deleted                time.Time
	// foreign is set if it was there before git named it, and replaced if somebody made it anew and no agent has written it since.
	foreign, replaced bool
	// restored is set if an agent created it after somebody had deleted its predecessor.
	restored bool
	// claimed is another tool's mark, and allowed is plumbline.dev/prune=true.
	claimed, allowed bool

	object *object.Object
}

func (t *thing) terminating() bool { return t != nil && !t.deleted.IsZero() }

func (t *thing) live() *object.Object {
	if t == nil {
		return nil
	}
	return t.object
}

func kindOf(name string) string {
	kind, _, _ := strings.Cut(name, "/")
	return kind
}

func nameOf(ref object.Ref) string { return ref.Kind + "/" + ref.Name }

var apiVersions = map[string]string{"Job": "batch/v1", "Deployment": "apps/v1", "StatefulSet": "apps/v1", "Widget": "example.com/v1"}

func refOf(name string) object.Ref {
	ref := object.Ref{APIVersion: "v1", Kind: kindOf(name), Namespace: "shop", Name: name[len(kindOf(name))+1:]}
	if version, ok := apiVersions[ref.Kind]; ok {
		ref.APIVersion = version
	}
	switch name {
	case scratch, "PersistentVolume/disk":
		ref.Namespace = ""
	case scratchClaim:
		ref.Namespace = "scratch"
	}
	return ref
}

func uidOf(uid int) types.UID { return types.UID(fmt.Sprint("uid-", uid)) }

func (t *thing) encode() *object.Object {
	obj := refOf(t.name).Empty()
	obj.SetUID(uidOf(t.uid))
	obj.SetResourceVersion(fmt.Sprint(t.version))
	obj.SetCreationTimestamp(metav1.Time{Time: t.created})
	annotations := map[string]string{}
	if t.run != "" {
		annotations[core.RunAnnotation] = t.run
	}
	if t.claimed {
		annotations["argocd.argoproj.io/tracking-id"] = "theirs"
	}
	if t.allowed {
		annotations["plumbline.dev/prune"] = "true"
	}
	obj.SetAnnotations(annotations)
	if t.mark != (object.Owner{}) {
		t.mark.Mark(obj)
	}
	if t.finalizer {
		obj.SetFinalizers([]string{"example.com/clean-up"})
	}
	if t.terminating() {
		obj.SetDeletionTimestamp(&metav1.Time{Time: t.deleted})
	}
	if t.done && kindOf(t.name) == "Job" {
		outcome := map[bool]string{false: "Complete", true: "Failed"}[t.fails]
		obj.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": outcome, "status": "True"}}}
	}
	return obj
}

// cluster is an API server with its controllers.
type cluster struct {
	*world
	name, label string
	// paused is the hub's pause of this cluster.
	paused  bool
	things  map[string]*thing
	records map[object.Owner]record.Record
	agent   *agent
	// letGo holds when an agent last announced that it leaves each object in place.
	letGo map[string]time.Time
	// failures is how many of the next writes fail, before or after they have taken effect.
	failures int
	// tampered holds the objects that somebody has changed or deleted by hand since an agent last wrote them.
	tampered map[string]bool
}

// create returns an object that is yet to be put.
func (c *cluster) create(name string) thing { return thing{name: name, uid: c.next(), created: c.now} }

func (c *cluster) put(t thing) *thing {
	t.version, t.changed = c.next(), c.now
	t.object = t.encode()
	c.things[t.name] = &t
	c.changed(t.name, t.version)
	return &t
}

// edit changes an object if it exists.
func (c *cluster) edit(name string, change func(*thing)) {
	if t := c.things[name]; t != nil {
		next := *t
		change(&next)
		c.put(next)
	}
}

func (c *cluster) changed(name string, version int) {
	c.oracle.stale = true
	c.agent.notify(name, sighting{c.things[name], version})
	if kindOf(name) != "ConfigMap" {
		c.after(c.lag(), nil, func() { c.control(name) })
	}
}

// dependents returns what the cluster deletes together with an object.
func (c *cluster) dependents(t *thing) (all []*thing) {
	for _, name := range data {
		if d := c.things[name]; d != nil && (d.ownedBy == t.uid || t.name == scratch && name == scratchClaim) {
			all = append(all, d)
		}
	}
	return all
}

func (c *cluster) delete(name string, orphan bool) {
	t := c.things[name]
	if t == nil || t.terminating() {
		return
	}
	if t.finalizer {
		c.edit(name, func(t *thing) { t.deleted = c.now })
		return
	}
	for _, d := range c.dependents(t) {
		if orphan {
			c.edit(d.name, func(d *thing) { d.ownedBy = 0 })
		} else {
			c.erase(d.name)
		}
	}
	c.erase(name)
}

func (c *cluster) erase(name string) {
	delete(c.things, name)
	c.changed(name, c.next())
}

// control is what the controllers do about a change to an object.
func (c *cluster) control(name string) {
	switch t, claim := c.things[name], c.things[databaseClaim]; {
	case t == nil:
	case !t.done && (name == operator || kindOf(name) == "Job"):
		c.edit(name, func(t *thing) { t.done = true })
	case name == operator:
		c.control(widget)
	case name == widget && c.things[operator] != nil && t.terminating():
		c.erase(name)
	case name == widget && c.things[operator] != nil && !t.finalizer:
		c.edit(name, func(t *thing) { t.finalizer = true })
	case name == database && claim == nil:
		created := c.create(databaseClaim)
		created.ownedBy = t.uid
		c.put(created)
	case name == database && claim.ownedBy != t.uid:
		c.edit(databaseClaim, func(claim *thing) { claim.ownedBy = t.uid })
	}
}
