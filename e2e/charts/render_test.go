package charts

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func folder(t *testing.T, dir, pattern string) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	must(t, err)
	files := map[string]string{}
	for _, path := range paths {
		files[filepath.Base(path)] = read(t, path)
	}
	if len(files) == 0 {
		t.Fatalf("%s has no %s", dir, pattern)
	}
	return files
}

func TestCopiesAreCurrent(t *testing.T) {
	const crds = "../../internal/crds"
	shared, agents := folder(t, "../../charts/shared", "*"), folder(t, crds, "*_gitrepos.yaml")
	maps.Copy(agents, folder(t, crds, "*_bundledeployments.yaml"))
	maps.Copy(agents, folder(t, crds, "*_histories.yaml"))
	for dir, wanted := range map[string]map[string]string{
		agentChart + "/templates/shared": shared, agentChart + "/files/crds": agents,
		hubChart + "/templates/shared": shared, hubChart + "/files/crds": folder(t, crds, "*.yaml"),
	} {
		if !maps.Equal(folder(t, dir, "*"), wanted) {
			t.Errorf("%s is out of date; run 'make chart-files'", dir)
		}
	}
}

func TestAlertsAndDashboardsNameRealMetrics(t *testing.T) {
	var source strings.Builder
	for _, dir := range []string{"../../internal/status/metrics", "../../internal/hub"} {
		for _, text := range folder(t, dir, "*.go") {
			source.WriteString(text)
		}
	}
	for _, chart := range []string{agentChart, hubChart} {
		names := regexp.MustCompile(`(plumbline_\w+?)(_bucket|_count)?\b`).FindAllStringSubmatch(read(t, chart, "files/alerts.yaml")+read(t, chart, "files/dashboard.json"), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", chart)
		}
		for _, name := range names {
			if !strings.Contains(source.String(), `"`+name[1]+`"`) {
				t.Errorf("%s names %s, which the program lacks", chart, name[0])
			}
		}
	}
}

func TestValuesReachTheObjects(t *testing.T) {
	const common = "serviceMonitor.enabled=true,alerts.enabled=true,alerts.labels.team=a,imagePullSecrets[0].name=login,image.repository=registry.example.com/p," +
		"image.tag=next,proxy.url=http://proxy.example.com:3128,resources.limits.memory=1Gi,extraCAs.configMap=trust,crds.install=false,"
	for _, c := range []struct {
		chart, values string
		has           []string
		lacks         string
	}{
		{
			agentChart, "alerts.disabled={PlumblineBundleModified},repo.url=git@git.example.com:shop.git,repo.secret.name=git,repo.paths={$(HOME)}," +
				"repo.helmSecret.name=charts,repo.helmSecret.urlRegex=oci://registry,requireServiceAccount=true,extraArgs={--qps=50,--max-repo-size=2Gi}",
			[]string{
				"PlumblineBundleFailing", "--ssh-key-file=/etc/plumbline/git/ssh-privatekey", "--path=$$(HOME)", "--helm-repo-url-regex=oci://registry",
				`- "--require-service-account"`, `- "--qps=50"`, `- "--max-repo-size=2Gi"`,
			},
			"PlumblineBundleModified",
		},
		{
			agentChart, "repo.url=https://git.example.com/shop.git,repo.secret.name=app,repo.secret.githubApp=true,repo.verify.secretName=team-keys",
			[]string{
				"--github-app-key-file=/etc/plumbline/git/github_app_private_key", "PLUMBLINE_GITHUB_APP_INSTALLATION_ID",
				"--verify-keys=/etc/plumbline/signers", "--verify-mode=Commit", `"secretName":"team-keys"`,
			},
			"--git-token-file",
		},
		{agentChart, "hub.url=https://hub.example.com", []string{"--hub-url=https://hub.example.com"}, "resources: [configmaps]"},
		{
			hubChart, "ingress.enabled=true,ingress.host=hub.example.com,ingress.path=/webhook,rbac.admissionPolicy=false",
			[]string{"PlumblineClustersOffline", "path: /webhook"},
			"ValidatingAdmissionPolicy",
		},
	} {
		_, err := helm(t, os.DevNull, "lint", "--strict", c.chart)
		must(t, err)
		out, err := helm(t, os.DevNull, "template", "p", c.chart, "--namespace=ops", "--set", common+c.values)
		must(t, err)
		for _, text := range append(c.has, "kind: ServiceMonitor", "team: a", `job="p-`+filepath.Base(c.chart)+`",namespace="ops"`, `[{"name":"login"}]`,
			"registry.example.com/p:next", "HTTPS_PROXY", "$(KUBERNETES_SERVICE_HOST),.svc", "GOMEMLIMIT", `configMap: {name: "trust"}`, "readOnlyRootFilesystem: true") {
			if !strings.Contains(out, text) {
				t.Errorf("%s lacks %s", c.chart, text)
			}
		}
		for _, text := range []string{c.lacks, "kind: CustomResourceDefinition", `job="plumbline-`} {
			if strings.Contains(out, text) {
				t.Errorf("%s has %s", c.chart, text)
			}
		}
	}
}

func TestBadValuesAreExplained(t *testing.T) {
	const allowingGit = "repo.allowedDownstreamResources[0].kind=Secret,repo.allowedDownstreamResources[0].name=git"
	const repo, hub = "repo.url=https://git.example.com/shop.git,", "hub.url=https://hub.example.com"
	for values, says := range map[string]string{
		"repo.uri=x":       "'uri' not allowed",
		"pollInterval=15":  "/pollInterval",
		"repo.branch=main": "need repo.url",
		"hub.token=sesame": "need hub.url",
		repo + hub:         "exclude each other",
		"repo.url=https://u:sesame@git.example.com/shop.git": "repo.secret.name",
		repo + "repo.helmSecret.name=charts":                 "needs repo.helmSecret.urlRegex",
		repo + "repo.verify.mode=Tag":                        "needs repo.verify.secretName",
		hub + ",repo.verify.secretName=keys":                 "need repo.url",
		hub + ",cluster.labels.env=prod":                     "edit the Cluster on the hub",
		hub + ",ingress.enabled=true,ingress.host=h":         "page is on its hub",
		hub + "," + allowingGit:                              "need repo.url",
		repo + "repo.secret.name=git," + allowingGit:         "never copied",
		"ingress.enabled=true":                               "needs ingress.host",
	} {
		_, err := helm(t, os.DevNull, "template", agentChart, "--set", values)
		if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s gives %v", values, err)
		}
	}
}

func TestArtifactsAreServedOnlyIfAskedFor(t *testing.T) {
	const url = "artifacts.url=https://artifacts.example.com"
	for values, wanted := range map[string]struct{ has, lacks []string }{
		"replicas=1":     {lacks: []string{"-oci", "tokenreviews", "--artifact-"}},
		"artifacts=null": {lacks: []string{"-oci", "tokenreviews", "--artifact-"}},
		url: {
			has:   []string{"p-plumbline-hub-oci", "type: ClusterIP", "port: 443\n", "tokenreviews", "--artifact-url=https://artifacts.example.com", `"containerPort":8443`},
			lacks: []string{"nodePort", "--artifact-tls-dir"},
		},
		url + ":30443/,shard=blue,artifacts.tlsSecret=tls,artifacts.service.type=NodePort,artifacts.service.nodePort=30443": {
			has: []string{"port: 30443\n", "nodePort: 30443\n", "tokenreviews", "--artifact-tls-dir=/etc/plumbline/artifact-tls", `"secretName":"tls"`},
		},
	} {
		out, err := helm(t, os.DevNull, "template", "p", hubChart, "--set", "crds.install=false,"+values)
		must(t, err)
		for _, text := range slices.Concat(wanted.has, wanted.lacks) {
			if has := strings.Contains(out, text); has != slices.Contains(wanted.has, text) {
				t.Errorf("with %s, the presence of %q is %t", values, text, has)
			}
		}
	}
	for values, says := range map[string]string{
		"artifacts.url=http://artifacts.example.com": "/artifacts/url",
		url + "/plumbline":                           "/artifacts/url",
		"artifacts.tlsSecret=tls":                    "need artifacts.url",
		"artifacts.service.type=LoadBalancer":        "need artifacts.url",
	} {
		if _, err := helm(t, os.DevNull, "template", hubChart, "--set", values); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gives %v", values, err)
		}
	}
}

func TestThePageNeedsTLS(t *testing.T) {
	for _, chart := range []string{agentChart, hubChart} {
		const ingress = "--set=ingress.enabled=true,ingress.host=fleet.example.com"
		_, err := helm(t, os.DevNull, "template", chart, ingress)
		if err == nil || !strings.Contains(err.Error(), "set ingress.tlsSecret, or ingress.tlsEndsElsewhere") {
			t.Errorf("%s without TLS gives %v", chart, err)
		}
		for value, hasTLS := range map[string]bool{"ingress.tlsSecret=tls": true, "ingress.tlsEndsElsewhere=true": false} {
			out, err := helm(t, os.DevNull, "template", chart, ingress, "--set="+value)
			must(t, err)
			if !strings.Contains(out, "kind: Ingress") || strings.Contains(out, "\n  tls:") != hasTLS {
				t.Errorf("%s with %s lacks its Ingress, or has the wrong TLS", chart, value)
			}
		}
	}
}
