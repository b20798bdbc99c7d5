package kustomize

import (
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// suffixMark stands in an image's digest between the two steps of suffixOnce. No image has it.
const suffixMark = "@!"

// suffixOnce works around kustomize adding tagSuffix twice. Its image transformer runs two
// filters, and more than one field spec can name the same field, so an image is visited several
// times. The entry becomes two steps that each change an image only on the first visit: one marks
// the images that match, and the other adds the suffix to marked images, which clears the mark.
//
// It can go when TestKustomizeItselfStillDoublesTheSuffix fails.
func (s *scope) suffixOnce(image types.Image) []types.Image {
	if image.TagSuffix == "" {
		return []types.Image{image}
	}
	if image.NewTag != "" || image.Digest != "" {
		s.warnings = append(s.warnings, yamlfile.Errorf(s.document.File, 0, "tagSuffix has no effect on image %s, which also has newTag or digest", image.Name))
		return []types.Image{image}
	}
	return []types.Image{
		{Name: image.Name, NewName: image.NewName, TagSuffix: suffixMark},
		{Name: ".*" + suffixMark, TagSuffix: image.TagSuffix},
	}
}

func (s *scope) images(images []types.Image) []types.Image {
	var steps []types.Image
	for _, image := range images {
		steps = append(steps, s.suffixOnce(image)...)
	}
	return steps
}

// imageTransformer gives an ImageTagTransformer configuration the treatment of suffixOnce.
func (s *scope) imageTransformer(config manifest.Object, at []any) []any {
	var parsed struct {
		ImageTag types.Image `json:"imageTag"`
	}
	data, err := yamlfile.Encode(config.Object)
	if err == nil {
		err = yaml.Unmarshal(data, &parsed)
	}
	s.fail(err, at)
	steps := s.suffixOnce(parsed.ImageTag)
	if len(steps) == 1 {
		return []any{config.Object}
	}
	var configs []any
	for i, step := range steps {
		next := config.DeepCopy()
		for _, key := range keysLike(next.Object, "imageTag") {
			delete(next.Object, key)
		}
		next.Object["imageTag"] = map[string]any{"name": step.Name, "newName": step.NewName, "tagSuffix": step.TagSuffix}
		if i > 0 {
			next.SetName(next.GetName() + "-suffix-step")
		}
		configs = append(configs, next.Object)
	}
	return configs
}
