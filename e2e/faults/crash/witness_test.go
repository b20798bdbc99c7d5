package crash

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
)

// write identifies a write by its target and by how many went to that target before. That does not
// depend on the order of concurrent writes.
type write struct {
	what string
	nth  int
}

// point is a moment at which to kill the agent. Before a write the server never sees it. After a
// write the server has stored it, and the agent never learns that.
type point struct {
	when string
	write
}

func before(what string, nth int) point { return point{"before", write{what, nth}} }
func after(what string, nth int) point  { return point{"after", write{what, nth}} }

func (p point) String() string { return fmt.Sprintf("%s %s #%d", p.when, p.what, p.nth) }

// target says where a site stops. Writes to the record of the folder late are held back until then.
type target struct {
	point
	late string
}

// witness sees each write for a site, through all restarts.
type witness struct {
	site *site

	mu     sync.Mutex
	target target
	// end is called at the target, or else after the last write of a pass.
	end    func()
	dead   bool
	writes []write
	// hooks counts creations by hook and by the password that it was given.
	hooks map[hookRun]int
	// passwords holds each that has reached an object.
	passwords map[string]bool
}

type hookRun struct{ name, password string }

// password matches those of the chart. What comes before the random part tells which one it is.
var password = regexp.MustCompile(`(drawn\d|kept)_[a-zA-Z0-9]{12}`)

func newWitness(s *site) *witness {
	return &witness{site: s, end: func() {}, hooks: map[hookRun]int{}, passwords: map[string]bool{}}
}

// arm begins a pass.
func (w *witness) arm(at target) (ended <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	done := make(chan struct{})
	w.target, w.end, w.dead, w.writes = at, sync.OnceFunc(func() { close(done) }), false, nil
	return done
}

func (w *witness) hit() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dead
}

func (w *witness) see(call *proxy.Call) {
	if !w.lets(call) {
		call.Hang(nil)
	}
}

// lets passes writes on one at a time, so that no other is under way at the target. It reports whether to answer.
func (w *witness) lets(call *proxy.Call) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dead || call.Name == w.site.headName(w.target.late) {
		return false
	}
	// Only a slow apply reports its progress, so that write cannot be aimed at.
	if bytes.Contains(call.Body, []byte(`"applying commit `)) {
		call.Forward()
		return true
	}
	this := write{w.describe(call.Request), 1}
	for _, earlier := range w.writes {
		if earlier.what == this.what {
			this.nth++
		}
	}
	w.writes = append(w.writes, this)
	if w.target.point != (point{"before", this}) {
		if code := call.Forward(); code/100 == 2 && call.Verb != "delete" && call.Namespace == w.site.app() {
			w.noteStored(call, code == http.StatusCreated)
		}
	}
	if w.dead = w.target.write == this; w.dead || this.what == "update gitrepos site status" {
		w.end()
	}
	return !w.dead
}

var folders = []string{"a", "b"}

// describe is the same on every site.
func (w *witness) describe(r proxy.Request) string {
	if r.Resource == "events" {
		return r.Verb + " event"
	}
	for _, folder := range folders {
		switch head := w.site.headName(folder); {
		case r.Name == head:
			return r.Verb + " record " + folder
		case strings.HasPrefix(r.Name, head):
			return r.Verb + " part of record " + folder
		}
	}
	name := strings.NewReplacer(w.site.name+"-", "", w.site.name, "site", "sh.helm.release.v1.", "").Replace(r.Name)
	return strings.Join(strings.Fields(r.Verb+" "+r.Resource+" "+name+" "+r.Subresource), " ")
}

func (s *site) headName(folder string) string {
	return "plumbline.record." + object.Digest([]byte(s.name+"/"+s.name+"-"+folder))
}

func (w *witness) noteStored(call *proxy.Call, created bool) {
	obj := &object.Object{}
	if err := json.Unmarshal(call.Body, &obj.Object); err != nil {
		w.site.Errorf("%s: %v", call, err)
		return
	}
	found := passwordsIn(obj)
	for _, p := range found {
		w.passwords[p] = true
	}
	if created && isHook(obj) {
		w.hooks[hookRun{obj.GetName(), strings.Join(found, " ")}]++
		if call.Resource == "jobs" {
			if err := w.site.completeJob(object.RefOf(obj)); err != nil {
				w.site.Errorf("%s: %v", call, err)
			}
		}
	}
}

// note adds passwords that were there before the agent.
func (w *witness) note(passwords []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range passwords {
		w.passwords[p] = true
	}
}

func (w *witness) seen() (hooks map[hookRun]int, passwords map[string]bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.hooks), maps.Clone(w.passwords)
}

func isHook(obj *object.Object) bool { return obj.GetAnnotations()["helm.sh/hook"] != "" }

func passwordsIn(obj *object.Object) []string { return password.FindAllString(contentOf(obj), -1) }

// contentOf returns what a manifest can set, with a Secret's values in plain text.
func contentOf(obj *object.Object) string {
	data, _ := obj.Object["data"].(map[string]any)
	data = maps.Clone(data)
	for key, value := range data {
		if plain, err := base64.StdEncoding.DecodeString(fmt.Sprint(value)); err == nil && obj.GetKind() == "Secret" {
			data[key] = string(plain)
		} else if text := fmt.Sprint(value); len(text) > 1000 {
			data[key] = object.Digest([]byte(text))
		}
	}
	return fmt.Sprint(obj.GetLabels(), obj.GetAnnotations(), data, obj.Object["spec"])
}

// completeJob stands in for the Job controller and a node.
func (s *site) completeJob(ref object.Ref) error {
	job, err := s.person.Get(s.Context(), ref)
	if err != nil {
		return err
	}
	now := time.Now().UTC().Format(time.RFC3339)
	job.Object["status"] = map[string]any{"startTime": now, "completionTime": now, "succeeded": int64(1), "conditions": []any{
		map[string]any{"type": "SuccessCriteriaMet", "status": "True"}, map[string]any{"type": "Complete", "status": "True"},
	}}
	_, err = s.person.Write(s.Context(), object.Write{Verb: object.UpdateStatus, Object: job})
	return err
}

// expireJobs stands in for the controller that honours ttlSecondsAfterFinished, after a long time.
func (s *site) expireJobs(objects []object.Object) {
	for _, obj := range objects {
		if object.At(obj.Object, "spec", "ttlSecondsAfterFinished") != nil {
			s.must(s.person.DeleteNamed(s.Context(), object.RefOf(&obj)))
		}
	}
}
