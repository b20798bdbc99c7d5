package downstream

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

func parse(t *testing.T, text string) *object.Object {
	t.Helper()
	obj := &object.Object{}
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func copyOf(t *testing.T, text string) *Copy {
	t.Helper()
	c, err := Of(parse(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func allowing(kind, name string) *api.GitRepo {
	repo := &api.GitRepo{Spec: api.GitRepoSpec{AllowedDownstreamResources: []api.DownstreamResource{{Kind: kind, Name: name}}}}
	repo.Namespace, repo.Name = "fleet", "shop"
	return repo
}

func TestOnlyWhatIsAllowedIsRead(t *testing.T) {
	for _, c := range []struct {
		repo                      *api.GitRepo
		name, secretType, refusal string
		read                      bool
	}{
		{repo: allowing("Secret", "db"), name: "db", secretType: "kubernetes.io/tls", read: true},
		{repo: allowing("Secret", "db"), name: "db2", refusal: "add {kind: Secret, name: db2} to allowedDownstreamResources of GitRepo shop"},
		{repo: allowing("ConfigMap", "db"), name: "db", refusal: "is not allowed"},
		{repo: &api.GitRepo{}, name: "db", refusal: "is not allowed"},
		{repo: allowing("Secret", "gitcredential"), name: "gitcredential", refusal: "never copied"},
		{repo: allowing("Secret", "plumbline-artifact-ca"), name: "plumbline-artifact-ca", refusal: "never copied"},
		{repo: allowing("Secret", "gitjob-webhook"), name: "gitjob-webhook", refusal: "never copied"},
		{repo: allowing("Secret", "plumbline-hub-credentials"), name: "plumbline-hub-credentials", refusal: "never copied"},
		{repo: allowing("Secret", "db"), name: "db", secretType: "kubernetes.io/service-account-token", read: true, refusal: "never copied"},
		{repo: allowing("Secret", "db"), name: "db", secretType: "plumbline.dev/record", read: true, refusal: "never copied"},
	} {
		read := false
		_, err := Read(t.Context(), c.repo, nil, bundle.Resource{Kind: "Secret", Name: c.name}, func(_ context.Context, ref object.Ref) (*object.Object, error) {
			read = ref == object.SecretRef("fleet", c.name)
			return parse(t, "{apiVersion: v1, kind: Secret, type: '"+c.secretType+"'}"), nil
		})
		if read != c.read || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s %s: read is %t and the error %v, want %t and %q", c.name, c.secretType, read, err, c.read, c.refusal)
		}
	}
}

// A new field of the spec that names a Secret fails here, until credentialsOf lists it.
func TestNoSecretOfAGitRepoIsCopied(t *testing.T) {
	repo, found := allowing("Secret", "own"), 0
	next, own := allowing("Secret", "own"), bundle.Resource{Kind: "Secret", Name: "own"}
	next.Name = "next"
	if err := check(next, []api.GitRepo{*repo, *next}, own); err != nil {
		t.Errorf("two GitRepos cannot allow one Secret: %v", err)
	}
	var try func(path string, v reflect.Value)
	try = func(path string, v reflect.Value) {
		switch {
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			try(path, v.Elem())
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				if field := v.Type().Field(i); field.IsExported() {
					try(path+"."+field.Name, v.Field(i))
				}
			}
		case v.Kind() == reflect.String && strings.Contains(path, "Secret"):
			found++
			v.SetString("own")
			if err := check(repo, nil, own); err == nil {
				t.Errorf("a commit can copy the Secret that %s names", path)
			}
			if err := check(next, []api.GitRepo{*next, *repo}, own); err == nil || !strings.Contains(err.Error(), "of GitRepo shop") {
				t.Errorf("the Secret that another GitRepo's %s names gives %v", path, err)
			}
			v.SetString("")
		}
	}
	if try("spec", reflect.ValueOf(&repo.Spec).Elem()); found < 6 {
		t.Errorf("only %d fields name a Secret", found)
	}
}

func TestACopyHasTheContentAndNoToolsMarks(t *testing.T) {
	const meta = `metadata: {name: a, namespace: fleet, uid: u, resourceVersion: "7", finalizers: [a/b], labels: {team: a, plumbline.dev/repo: r},
  annotations: {note: b, meta.helm.sh/release-name: r, kubectl.kubernetes.io/last-applied-configuration: x}}`
	const placed = "metadata: {name: a, namespace: shop, labels: {team: a}, annotations: {note: b}}"
	for _, content := range []string{"kind: Secret, type: kubernetes.io/tls, data: {a: /w==, b: ''}", "kind: ConfigMap, data: {a: é}, binaryData: {b: /w==}", "kind: ConfigMap"} {
		c := copyOf(t, "{apiVersion: v1, immutable: true, "+content+", "+meta+"}")
		carried := Carried(c.Carrier(&api.BundleDeployment{}), c.Granted())
		if carried == nil {
			t.Fatalf("%s: the carrier does not hold what was granted", content)
		}
		got, err := carried.In("shop")
		if err != nil {
			t.Fatal(err)
		}
		text, _ := json.Marshal(got)
		if want, _ := json.Marshal(parse(t, "{apiVersion: v1, "+content+", "+placed+"}")); string(text) != string(want) {
			t.Errorf("got  %s\nwant %s", text, want)
		}
	}
}

func TestAVersionFollowsTheContentAndIsSalted(t *testing.T) {
	secret := func(meta, value string) *Copy {
		return copyOf(t, "{apiVersion: v1, kind: Secret, metadata: {name: a, "+meta+"}, data: {a: "+value+"}}")
	}
	granted := secret("uid: u", "YQ==").Granted()
	for why, c := range map[string]struct {
		*Copy
		same bool
	}{
		"a write that changes nothing": {secret("uid: u, resourceVersion: '9', annotations: {kubectl.kubernetes.io/a: b}", "YQ=="), true},
		"another value":                {secret("uid: u", "Yg=="), false},
		"another source":               {secret("uid: v", "YQ=="), false},
	} {
		if same, accepted := c.Granted() == granted, Carried(c.Carrier(&api.BundleDeployment{}), granted) != nil; same != c.same || accepted != c.same {
			t.Errorf("%s: the same version is %t, and accepted %t", why, same, accepted)
		}
	}
}
