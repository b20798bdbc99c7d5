package helm

import (
	"bytes"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// validate holds values against the schemas of a chart and its subcharts, and returns the place of
// the chart that refuses them. Helm's own check would follow a $ref to the network or to the agent's disk.
func validate(c *chart.Chart, place string, values map[string]any) (string, error) {
	if len(c.Schema) > 0 {
		if err := validateOne(c.Schema, values); err != nil {
			return place, err
		}
	}
	for _, sub := range c.Dependencies() {
		if own, found := values[sub.Name()].(map[string]any); found {
			if place, err := validate(sub, path.Join(place, "charts", sub.Name()), own); err != nil {
				return place, err
			}
		}
	}
	return "", nil
}

// quotedNumber matches a refused number. It may be secret, in a spelling that redaction would miss.
var quotedNumber = regexp.MustCompile(`got -?\d.*?, want`)

func validateOne(text []byte, values map[string]any) error {
	const address = "chart:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noReferences{})
	if err := compiler.AddResource(address, document); err != nil {
		return err
	}
	schema, err := compiler.Compile(address)
	if err != nil {
		return err
	}
	if err := schema.Validate(values); err != nil {
		// The first line only names the schema. The others come in no fixed order.
		faults := strings.Split(err.Error(), "\n")[1:]
		for i := range faults {
			faults[i] = quotedNumber.ReplaceAllString(strings.TrimLeft(faults[i], " -"), "want")
		}
		slices.Sort(faults)
		return errors.New("the values do not fit the schema: " + strings.Join(faults, "; "))
	}
	return nil
}

type noReferences struct{}

// Load refuses every other document. A URN allows any value, as in Helm.
func (noReferences) Load(address string) (any, error) {
	if strings.HasPrefix(address, "urn:") {
		return true, nil
	}
	return nil, errors.New("a $ref to another document is not followed; copy it into the schema, or set helm.skipSchemaValidation")
}
