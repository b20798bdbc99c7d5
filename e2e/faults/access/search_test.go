package access

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/faults/stage"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// markers maps what a secret is to a word in it that no escaping changes.
type markers map[string]string

// word plants a marker that can be part of a name.
func (m markers) word(what string) string {
	m[what] = "m" + strings.ToLower(rand.Text()[:19])
	return m[what]
}

// awkward plants a marker that every kind of quoting spells differently.
func (m markers) awkward(what string) string { return m.word(what) + ` "<é>'\&%` }

var (
	base64Runs = regexp.MustCompile(`[A-Za-z0-9+/_-]{24,}`)
	numberRuns = regexp.MustCompile(`(?:(?:0x[0-9a-f]{1,2}|\d{1,3}),? ){19,}\w+`)
)

// in returns what the markers in text stand for. It shares nothing with the product's redaction, and
// works the other way round: it decodes whatever looks like base64, gzip or a list of bytes.
func (m markers) in(text string) (found []string) {
	for what, word := range m {
		if strings.Contains(text, word) {
			found = append(found, what)
		}
	}
	var decoded [][]byte
	for _, run := range base64Runs.FindAllString(text, -1) {
		run = strings.NewReplacer("-", "+", "_", "/").Replace(run)
		for skip := range 4 {
			raw, _ := base64.RawStdEncoding.DecodeString(run[skip:]) // A stray last letter spoils only the end.
			decoded = append(decoded, raw)
		}
	}
	for _, run := range numberRuns.FindAllString(text, -1) {
		var raw []byte
		for number := range strings.FieldsSeq(strings.ReplaceAll(run, ",", "")) {
			n, _ := strconv.ParseUint(number, 0, 8)
			raw = append(raw, byte(n))
		}
		decoded = append(decoded, raw)
	}
	for _, raw := range decoded {
		if packed, err := gzip.NewReader(bytes.NewReader(raw)); err == nil {
			raw, _ = io.ReadAll(packed) // What was cut short still tells its beginning.
		}
		found = append(found, m.in(string(raw))...)
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func TestSearchSeesThroughEncodings(t *testing.T) {
	m := markers{}
	secret := m.awkward("planted")
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, `{"data":"`+base64.StdEncoding.EncodeToString([]byte("x"+secret))+`"}`)
	_ = w.Close()
	for _, text := range []string{
		strconv.Quote(secret), url.QueryEscape(secret), fmt.Sprintf("%d", []byte(secret)), fmt.Sprintf("%#v", []byte("x"+secret)),
		"a" + base64.StdEncoding.EncodeToString([]byte("u:"+secret)), base64.StdEncoding.EncodeToString(packed.Bytes()),
	} {
		if len(m.in(text)) != 1 {
			t.Errorf("the marker is not found in %s", text)
		}
	}
	if found := m.in(rand.Text() + rand.Text()); len(found) > 0 {
		t.Errorf("found %v in noise", found)
	}
}

// search looks for markers in all that a stage's programs show.
type search struct {
	*stage.Stage
	markers
	daemons []*harness.Daemon
	// token signs in to the pages.
	token string
	// texts counts what was searched.
	texts int
	// leaked keeps one leak from being reported at every later look.
	leaked []string
}

func newSearch(s *stage.Stage) *search {
	x := &search{Stage: s, markers: markers{}}
	x.token = runAs(s, "self")
	x.markers["kubeconfig token"] = signature(x.token)
	s.Cleanup(func() { s.Logf("looked for %d markers in %d texts", len(x.markers), x.texts) })
	return x
}

func signature(token string) string { return token[len(token)-40:] }

func (x *search) startAgent(flags ...string) *harness.Daemon {
	d := x.StartAgent(append(flags, "--log-level=debug", "--listen=127.0.0.1:0")...)
	x.daemons = append(x.daemons, d)
	return d
}

func (x *search) clean(where, text string) {
	x.Helper()
	x.texts++
	for line := range strings.Lines(text) {
		if found := x.in(line); len(found) > 0 && !slices.Contains(x.leaked, fmt.Sprint(found)) {
			x.leaked = append(x.leaked, fmt.Sprint(found))
			x.Errorf("%s shows %q: %.1000s", where, found, line)
		}
	}
}

// holds shows that the search can fail: it finds these markers where they do belong.
func (x *search) holds(text string, what ...string) {
	x.Helper()
	x.Must(x.finds(text, what...))
}

func (x *search) finds(text string, what ...string) error {
	return stage.Contains(strings.Join(x.in(text), "\n"), what...)
}

// run searches a command's output, and returns it.
func (x *search) run(line string) string {
	x.Helper()
	result := x.Plumbline.Run(x, strings.Fields(x.Expand(line))...)
	x.clean("plumbline "+line, result.Stdout+result.Stderr)
	return result.Stdout + result.Stderr
}

// stored searches the logs, and what was written to the cluster for people to read.
func (x *search) stored() {
	x.Helper()
	for _, d := range x.daemons {
		x.clean("a log", d.Log())
	}
	x.clean("a status or an event", x.Kubectl("get bundledeployments,histories,events -A -o json"))
	x.clean("a GitRepo's status", x.Kubectl("get gitrepos -n $WORKSPACE -o jsonpath={.items[*].status}"))
	x.clean("kubectl's columns", x.Kubectl("get plumbline -n $WORKSPACE -o wide"))
}

// everywhere also searches the commands, the metrics, and every page that links lead to.
func (x *search) everywhere(listener *harness.Daemon, bundles ...string) {
	x.Helper()
	x.stored()
	for _, format := range []string{"", " -o json"} {
		x.Must(stage.Contains(x.run("status -n $WORKSPACE"+format), "shop"))
		for _, bundle := range bundles {
			x.Must(stage.Contains(x.run("explain -n $WORKSPACE "+bundle+format), bundle))
		}
	}
	for _, d := range x.daemons {
		_, metrics := visit(x.Stage, http.DefaultClient, d.URL(x)+"/metrics", nil)
		x.Must(stage.Contains(metrics, "plumbline_"))
		x.clean("the metrics", metrics)
	}
	site, browser := listener.URL(x), newBrowser(x.Stage)
	code, page := visit(x.Stage, browser, site+"/signin", url.Values{"token": {x.token}})
	x.Must(stage.Same(code, http.StatusOK))
	x.clean("the first page", page)
	links := regexp.MustCompile(`href="(/n/` + x.Workspace + `[^"#]*)"`)
	seen := map[string]bool{}
	for todo := []string{"/n/" + x.Workspace}; len(todo) > 0 && len(seen) < 80; todo = todo[1:] {
		if path := todo[0]; !seen[path] {
			seen[path] = true
			harness.Eventually(x, func() error {
				_, page = visit(x.Stage, browser, site+path, nil)
				x.clean("the page "+path, html.UnescapeString(page))
				return stage.Same(strings.Contains(page, `id="loading"`), false)
			})
			for _, link := range links.FindAllStringSubmatch(page, -1) {
				todo = append(todo, html.UnescapeString(link[1]))
			}
		}
	}
	x.Must(stage.Contains(strings.Join(slices.Collect(maps.Keys(seen)), " "), append(bundles, "/repos/shop")...))
}

func newBrowser(s *stage.Stage) *http.Client {
	jar, err := cookiejar.New(nil)
	s.Must(err)
	return &http.Client{Jar: jar}
}

// visit gets a page, or posts a form if there is one.
func visit(s *stage.Stage, client *http.Client, address string, form url.Values) (code int, page string) {
	s.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.Context(), method, address, strings.NewReader(form.Encode()))
	s.Must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return send(s, client, request)
}

func send(s *stage.Stage, client *http.Client, request *http.Request) (code int, page string) {
	s.Helper()
	answer, err := client.Do(request)
	s.Must(err)
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(answer.Body)
	s.Must(err)
	return answer.StatusCode, string(body)
}

// transcript collects what a server has said.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) say(text string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text.Len() < 1<<20 {
		t.text.WriteString(text + "\n")
	}
	return text
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// take returns what was said since the last call.
func (t *transcript) take() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.text.Reset()
	return t.text.String()
}
