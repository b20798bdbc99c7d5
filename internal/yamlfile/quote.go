package yamlfile

import "go.yaml.in/yaml/v3"

// QuoteValues makes each unquoted number and boolean in the mapping at the path read as it is
// spelled, and adds a warning for it. Call it before Value.
func (d *Document) QuoteValues(path ...any) {
	node, _ := d.find(path)
	if node == nil || node.Kind != yaml.MappingNode {
		return
	}
	for i := 1; i < len(node.Content); i += 2 {
		field := follow(node.Content[i])
		if field.Kind != yaml.ScalarNode || field.Style != 0 {
			continue
		}
		if value, _ := plain(field.Value); value != nil && value != field.Value {
			key := node.Content[i-1]
			node.Content[i] = quoted(field)
			d.Warnings = append(d.Warnings, Errorf(d.File, key.Line, "%s must be a string, so %s there is taken as it is spelled; put it in quotes", PathString(Extend(path, key.Value)), Describe(value)))
		}
	}
}

// QuoteWords makes "yes", "off" and the like read as text, as they do in YAML 1.2, and adds a
// warning for each that is not a key. Call it before Value.
func (d *Document) QuoteWords() { d.quoteWords(d.root) }

func (d *Document) quoteWords(parent *yaml.Node) {
	for i, node := range parent.Content {
		d.quoteWords(node)
		if node = follow(node); !isOldBoolean(node) {
			continue
		}
		parent.Content[i] = quoted(node)
		if parent.Kind != yaml.MappingNode || i%2 == 1 {
			d.Warnings = append(d.Warnings, Errorf(d.File, node.Line, "an unquoted yes, no, on or off is text here, and a boolean to kubectl; put it in quotes, or write true or false"))
		}
	}
}

func isOldBoolean(node *yaml.Node) bool {
	if node.Kind != yaml.ScalarNode || node.Style != 0 || node.Tag != "!!str" {
		return false
	}
	value, _ := plain(node.Value)
	_, isBoolean := value.(bool)
	return isBoolean
}

// quoted returns a copy, because an alias elsewhere may share the node.
func quoted(node *yaml.Node) *yaml.Node {
	text := *node
	text.Style = yaml.DoubleQuotedStyle
	return &text
}
