package yamlfile_test

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

func read(text []byte) (any, error) {
	document, err := yamlfile.ParseOne("a.yaml", text)
	if err != nil {
		return nil, err
	}
	return document.Value()
}

func readAsKubectl(text []byte) (value any, err error) {
	data, err := yaml.YAMLToJSON(text)
	if err == nil {
		err = kjson.Unmarshal(data, &value)
	}
	return value, err
}

func TestScalarsMeanWhatTheyMeanToKubectl(t *testing.T) {
	scalars := strings.Fields(`0644 0o644 0x1F 0b11 -0b11 08 1_000 1.0 1.10 1e3 1E-7 .5 +.5 1. 1.2.3 1:30 yes No oN y ~ Null =
		2024-01-02 2024-01-02T03:04:05Z 9223372036854775807 9223372036854775808 1e18 1e30 1e400 100m '1' "yes"`)
	scalars = append(scalars, "!!str 1", "!!int '1'", "!!binary aGk=")
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		const alphabet = "00112789+-._eExob"
		scalar := make([]byte, 1+random.IntN(6))
		for i := range scalar {
			scalar[i] = alphabet[random.IntN(len(alphabet))]
		}
		scalars = append(scalars, string(scalar))
	}
	for _, scalar := range scalars {
		text := []byte("a: " + scalar)
		got, err := read(text)
		want, kubectlErr := readAsKubectl(text)
		if (err != nil) != (kubectlErr != nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v (%v), and kubectl reads %#v (%v)", scalar, got, err, want, kubectlErr)
		}
	}
}

func FuzzWhatIsReadSurvivesEncoding(f *testing.F) {
	for _, seed := range []string{"a: [yes, 'yes', 0644, '0644', 2024-01-02, 1e30, '', ~, '<<', \" a\\n\"]", "a: &a {b: 1}\nc: {<<: *a}", `{"a": "\ud83d\ude00"}`, "a:\n\tb"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		value, err := read(text)
		if _, located := errors.AsType[*yamlfile.Error](err); err != nil && !located {
			t.Fatalf("the error has no place: %v", err)
		}
		if err != nil || strings.Contains(string(text), "binary") {
			return
		}
		want := map[string]any{"value": value}
		encoded, err := yamlfile.Encode(want)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := readAsKubectl(encoded); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("wrote %q, read %#v (%v), want %#v", encoded, got, err, want)
		}
	})
}

// A template in fleet.yaml's templateValues gives such text.
func TestAPlainScalarIsNoStreamOfJSONValues(t *testing.T) {
	for _, text := range []string{"2024-01-01", "8000-8080", "007", "80 443", "1.2-3", "1\n2", "truefalse", "null 1", `5"a"`, "1 [2]", "12", "true", `"a"`} {
		want, err := readAsKubectl([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := read([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q is %#v, %v; want %#v", text, got, err, want)
		}
	}
}
