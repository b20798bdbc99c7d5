package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// readPatched parses a file. If overlays patch it, it also returns each document's new value.
func (b *Bundle) readPatched(budget *yamlfile.Budget, file *rawFile) ([]*yamlfile.Document, map[*yamlfile.Document]any, error) {
	documents, err := b.parse(budget, file.source)
	if err != nil || len(file.patches) == 0 {
		return documents, nil, err
	}
	values := make([]any, len(documents))
	for i, document := range documents {
		if values[i], err = document.Value(); err != nil {
			return nil, nil, err
		}
	}
	for _, name := range file.patches {
		patches, err := b.parse(budget, name)
		if err != nil {
			return nil, nil, err
		}
		for _, document := range patches {
			patch, err := document.Value()
			if err != nil {
				return nil, nil, err
			}
			if i := targetOf(values, patch); i < len(values) {
				if err := objectfile.CheckPatch(document, patch, values[i]); err != nil {
					return nil, nil, err
				}
			}
			if err := patchOne(budget, file.source, values, patch); err != nil {
				return nil, nil, document.Errorf(nil, "cannot patch %s: %w", file.source, err)
			}
		}
	}
	patched := map[*yamlfile.Document]any{}
	for i, document := range documents {
		patched[document] = values[i]
	}
	return documents, patched, nil
}

func asObject(value any) *unstructured.Unstructured {
	fields, _ := value.(map[string]any)
	return &unstructured.Unstructured{Object: fields}
}

// targetOf chooses the first document with the kind and name that the patch gives, or else the first.
func targetOf(documents []any, patch any) int {
	kind, name := asObject(patch).GetKind(), asObject(patch).GetName()
	return max(0, slices.IndexFunc(documents, func(document any) bool {
		o := asObject(document)
		return (kind == "" || kind == o.GetKind()) && (name == "" || name == o.GetName())
	}))
}

func patchOne(budget *yamlfile.Budget, file string, documents []any, patch any) (err error) {
	if len(documents) == 0 {
		return errors.New("the file is empty")
	}
	i := targetOf(documents, patch)
	target := asObject(documents[i])
	documents[i], err = applyPatch(budget, file, documents[i], patch)
	if err != nil && target.GetKind() == "Secret" {
		return redact.Of([]any{target.Object["data"], target.Object["stringData"], patch}).Error(err)
	}
	return err
}

func applyPatch(budget *yamlfile.Budget, file string, target, patch any) (result any, err error) {
	defer func() {
		// The strategic merge panics on some malformed directives.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	targetJSON, err := json.Marshal(target)
	if err == nil { // Each patch rewrites the whole target, and runs where no time limit can stop it.
		err = budget.Spend(file, targetJSON)
	}
	if err != nil {
		return nil, err
	}
	patchJSON, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	var resultJSON []byte
	switch patch.(type) {
	case []any:
		resultJSON, err = applyOperations(targetJSON, patchJSON)
	case map[string]any:
		kind := asObject(target).GroupVersionKind()
		if typed, unknown := scheme.Scheme.New(kind); unknown == nil && kind.Kind != "CustomResourceDefinition" {
			resultJSON, err = strategicpatch.StrategicMergePatch(targetJSON, patchJSON, typed)
		} else {
			resultJSON, err = jsonpatch.MergePatch(targetJSON, patchJSON)
		}
	default:
		err = fmt.Errorf("a patch must be a mapping or a list of operations, not %s", yamlfile.Describe(patch))
	}
	if err != nil {
		return nil, err
	}
	if len(resultJSON) > len(targetJSON)+len(patchJSON) { // A copy operation can double a document.
		if _, err := budget.Parse(file, resultJSON); err != nil {
			return nil, err
		}
	}
	err = kjson.Unmarshal(resultJSON, &result)
	return result, err
}

func applyOperations(target, patch []byte) ([]byte, error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, err
	}
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit = 16 << 20
	return operations.ApplyWithOptions(target, options)
}
