package agent

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

func (s *site) fetch(url string) (int, string) {
	s.Helper()
	response, err := http.Get(url)
	s.must(err)
	body, err := io.ReadAll(response.Body)
	s.must(errors.Join(err, response.Body.Close()))
	return response.StatusCode, string(body)
}

func (s *site) events() string {
	return s.kubectl(`get events --field-selector involvedObject.kind=BundleDeployment -o jsonpath={range.items[*]}{.reason}:{.message};{end}`)
}

func (s *site) awaitEvent(event string) {
	s.Helper()
	harness.Eventually(s, func() error { return contains(s.events(), s.expand(event)) })
}

func eventsAndMetrics(s *site) {
	s.commit(files{"a.yaml": configMap("a", "1") + secret("login", "password: hunter2-marker")})
	daemon := s.start("--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0")
	metrics := "http://" + daemon.Logged(s, `serving metrics" address=(\S+)`) + "/metrics"
	awaitMetrics := func(lines ...string) (text string) {
		s.Helper()
		harness.Eventually(s, func() error {
			_, text = s.fetch(metrics)
			return contains(text, lines...)
		})
		return text
	}
	s.awaitEvent("Applied:commit " + s.head[:10] + ": 2 created")
	awaitMetrics(`plumbline_bundle_state{bundle="shop",repo="shop",state="Ready"} 1`, `plumbline_apply_duration_seconds_count{repo="shop",result="success"} 1`,
		`plumbline_repo_last_fetch_timestamp_seconds{repo="shop"}`, `plumbline_api_requests_total{code="200",verb="watch"}`)
	awaitMetrics(`plumbline_repo_busy_bundles{repo="shop"} 0`, `plumbline_repo_fetches_total{repo="shop"}`)
	if _, body := s.fetch(daemon.URL(s) + "/metrics"); strings.Contains(body, "plumbline_bundle_state") {
		s.Error("--metrics-listen left the metrics on --listen too")
	}

	s.edit("a", "edited")
	s.kubectl(`patch secret login -p {"stringData":{"password":"other-marker"}}`)
	// Each kind has a watch of its own, so either edit may be the first to show.
	s.awaitEvent(`DriftDetected:configmap.v1 $NS/a modified {"data":{"value":"1"}}; secret.v1 $NS/login modified`)
	harness.Eventually(s, func() error {
		_, text := s.fetch(metrics)
		if strings.Contains(text, `state="Ready"`) {
			return errors.New("the old state is still in the metrics")
		}
		return contains(text, `state="Modified"} 1`)
	})

	// A restart repeats no event.
	daemon.Stop(s)
	before := s.events()
	s.once()
	s.must(same(s.events(), before))

	daemon = s.start("--correct-drift", "--listen", "127.0.0.1:0")
	metrics = daemon.URL(s) + "/metrics"
	s.awaitEvent("DriftCorrected:ConfigMap $NS/a, Secret $NS/login")
	s.wantHidden("marker", s.events(), awaitMetrics(`plumbline_drift_corrections_total{repo="shop"} 2`))

	s.must(same(daemon.AwaitIdle(s, "shop", 1).Retrying, 0))
	s.commit(files{"a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: Invalid}}"})
	s.must(same(daemon.AwaitIdle(s, "shop", 1).Retrying, 1))
	s.must(contains(s.events(), "Failed:")) // An idle agent has reported all that it did.

	s.commit(files{"a.yaml": "kind: [\n"})
	s.awaitEvent("Failed:a.yaml")
	restore := s.hideGit()
	defer restore()
	counted := regexp.MustCompile(`plumbline_repo_fetch_errors_total\{repo="shop"\} [1-9]`)
	harness.Eventually(s, func() error {
		if _, text := s.fetch(metrics); !counted.MatchString(text) {
			return errors.New("no failed poll is counted")
		}
		return nil
	})
}

func objectsAndHistory(s *site) {
	rules := "diff: {comparePatches: [{name: b, operations: [{op: ignore}]}, {name: a, jsonPointers: [/data/value]}]}\n"
	s.commit(files{"all.yaml": configMap("a", "1") + configMap("b", "1"), "c.yaml": configMap("c", "1"), "fleet.yaml": rules})
	first := s.head
	s.once()
	s.edit("a", "edited")
	s.commit(files{"c.yaml": configMap("c", "2")})
	s.once()
	s.edit("c", "edited")
	s.kubectl("delete configmap b")
	s.once()

	status := s.awaitBundle("shop", api.Modified)
	var got []string
	for _, r := range status.Resources {
		got = append(got, fmt.Sprint(r.Name, " ", r.File, " ", r.Health, " ", r.Drift))
	}
	for _, i := range status.IgnoredStatus {
		got = append(got, fmt.Sprint(i.Name, " ", i.Rule, " ", i.Missing))
		for _, field := range i.Fields {
			got = append(got, field.Path+field.Live+field.Desired+" "+field.Writer)
		}
	}
	for _, h := range status.History {
		got = append(got, h.Commit+" "+h.Subject)
	}
	s.must(same(strings.Join(got, "\n"), strings.Join([]string{
		"c c.yaml Healthy Modified", "a all.yaml Healthy InSync", "b all.yaml  InSync",
		"a 1 false", `/data/value"edited""1" kubectl-edit`, "b 0 true",
		s.head + " Change the manifests", first + " Change the manifests",
	}, "\n")))

	// A hidden value that changes again so soon costs no write.
	version := s.get(s.bundle("shop")).GetResourceVersion()
	s.edit("a", "again")
	s.once()
	s.must(same(s.get(s.bundle("shop")).GetResourceVersion(), version))
}

func confined(s *site) {
	const chartFile = "apiVersion: v2\nname: demo\nversion: 1.0.0\n"
	outside := strings.ReplaceAll(configMap("b", "1"), "$NS", "default")
	s.commit(files{
		"in/fleet.yaml": noOptions, "in/a.yaml": configMap("a", "1"),
		"out/fleet.yaml": noOptions, "out/all.yaml": configMap("c", "1") + outside,
		"wide/fleet.yaml": noOptions, "wide/crd.yaml": widgets,
		"values/fleet.yaml": "defaultNamespace: $NS\nhelm: {valuesFrom: [{secretKeyRef: {namespace: default, name: any}}]}\n", "values/Chart.yaml": chartFile,
		"lookup/fleet.yaml": "defaultNamespace: $NS\n", "lookup/Chart.yaml": chartFile, "lookup/templates/e.yaml": `# {{ lookup "v1" "Secret" "default" "" }}`,
		"chart/fleet.yaml": noOptions, "chart/Chart.yaml": chartFile, "chart/templates/d.yaml": configMap("d", "1"),
	})
	s.fail("confined to the namespaces "+s.ns, s.agentArgs("--once", "--allowed-namespace", s.ns)...)
	s.awaitBundle("shop-in", api.Ready)
	s.awaitBundle("shop-out", api.ErrApplied, "ConfigMap default/b (out/all.yaml", "it is in namespace default")
	s.awaitBundle("shop-wide", api.ErrApplied, "cluster-scoped")
	s.awaitBundle("shop-chart", api.ErrApplied, "release shop-chart: it is in namespace default")
	s.awaitBundle("shop-values", api.ErrApplied, "it is in namespace default")
	s.awaitBundle("shop-lookup", api.ErrApplied, "it is in namespace default")
	s.wantValue("c", absent)
}
