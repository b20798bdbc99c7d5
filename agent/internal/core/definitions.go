package core

import (
	"fmt"
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// OverwriteAnnotation with the value "true", in the chart or on the live definition, lets a chart's crds folder replace it.
const OverwriteAnnotation = "plumbline.dev/overwrite"

// KeptDefinitionError means that a definition from a chart's crds folder may not replace the live one.
type KeptDefinitionError struct{ reason string }

func (e *KeptDefinitionError) Error() string {
	return "the chart's copy is not applied, because " + e.reason + "; to apply it, annotate the definition with " +
		OverwriteAnnotation + "=true, and sync the bundle"
}

var errForeignDefinition = &KeptDefinitionError{"somebody else installed this definition"}

// mayTakeDefinition reports whether a chart may write a definition that its repository did not install.
func mayTakeDefinition(r *record.Record, d record.Desired, live *object.Object) bool {
	desired, err := record.Decode(d.Manifest)
	return r.Options.TakeOwnership || ReleaseName(r).Owns(live) || mayOverwrite(live) || err == nil && mayOverwrite(desired)
}

func mayOverwrite(definition *object.Object) bool {
	return object.Text(definition.Object, "metadata", "annotations", OverwriteAnnotation) == "true"
}

// SchemaChange is a new schema for objects that may be stored already.
type SchemaChange struct {
	// Kind is the kind of those objects, in the version to read them in.
	Kind object.Ref
	// schemas are those that the server would cut each of them down to.
	schemas []*structural.Structural
}

// NewSchemaChange returns what a definition from crds/ changes for stored objects, or nil if there is nothing to check.
func NewSchemaChange(d record.Desired, live *object.Object) (*SchemaChange, error) {
	desired, err := record.Decode(d.Manifest)
	if err != nil || mayOverwrite(live) || mayOverwrite(desired) {
		return nil, err
	}
	var before, after apiextensionsv1.CustomResourceDefinition
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if err := convert(live.Object, &before); err != nil {
		return nil, err
	}
	if err := convert(desired.Object, &after); err != nil {
		return nil, err
	}
	var read apiextensionsv1.CustomResourceDefinitionVersion
	for _, version := range before.Spec.Versions {
		if version.Served && (version.Storage || read.Name == "") {
			read = version
		}
	}
	change := &SchemaChange{Kind: object.Ref{APIVersion: before.Spec.Group + "/" + read.Name, Kind: before.Spec.Names.Kind}}
	// Without a webhook, an object moves to a new storage version as it is.
	converted := after.Spec.Conversion != nil && after.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
	for _, version := range after.Spec.Versions {
		applies := version.Name == read.Name || version.Storage && !converted
		if !applies || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil || reflect.DeepEqual(version.Schema, read.Schema) {
			continue
		}
		schema, err := structuralOf(version.Schema.OpenAPIV3Schema)
		if err != nil {
			return nil, fmt.Errorf("the schema of version %s: %w", version.Name, err)
		}
		change.schemas = append(change.schemas, schema)
	}
	if read.Name == "" || len(change.schemas) == 0 {
		return nil, nil
	}
	return change, nil
}

func structuralOf(schema *apiextensionsv1.JSONSchemaProps) (*structural.Structural, error) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(schema, &internal, nil); err != nil {
		return nil, err
	}
	return structural.NewStructural(&internal)
}

// Loss returns a *KeptDefinitionError if a stored object has a field that the new schema lacks, or
// may have one because the objects could not be listed.
func (c *SchemaChange) Loss(stored []object.Object, listed bool) error {
	if !listed {
		return &KeptDefinitionError{"it changes the schema, and the agent may not list the " + c.Kind.Kind + " objects that could lose fields"}
	}
	for i := range stored {
		for _, schema := range c.schemas {
			lost := pruning.PruneWithOptions(stored[i].DeepCopy().Object, schema, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
			if len(lost) > 0 {
				return &KeptDefinitionError{fmt.Sprintf("%s would lose %s", object.RefOf(&stored[i]), lost[0])}
			}
		}
	}
	return nil
}
