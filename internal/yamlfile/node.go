package yamlfile

import "go.yaml.in/yaml/v3"

// Node returns the document as it was parsed, with its order and its comments. A change to it changes the document.
func (d *Document) Node() *yaml.Node { return d.root }
