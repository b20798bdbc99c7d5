package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// parseJSON reads a stream of JSON values. A YAML parser would refuse some valid JSON, such as
// "\/", escaped surrogate pairs and values that follow each other.
func (b *Budget) parseJSON(file string, text []byte) ([]*yaml.Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	line, counted, count := 1, 0, 0
	for {
		token, err := decoder.Token()
		offset := int(decoder.InputOffset())
		line += bytes.Count(text[counted:offset], []byte("\n"))
		counted = offset
		switch {
		case errors.Is(err, io.EOF) && len(open) == 1:
			return open[0].Content, nil
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return nil, Errorf(file, line, "invalid JSON: the file ends in the middle of a value")
		case err != nil:
			return nil, Errorf(file, line, "invalid JSON: %w", err)
		case len(open) > b.Depth:
			return nil, b.tooDeep(file, line)
		case token == json.Delim('}'), token == json.Delim(']'):
			open = open[:len(open)-1]
			continue
		}
		if count++; count > b.Values { // Values may follow each other with no mark between them.
			return nil, b.tooManyValues(file)
		}
		node := jsonNode(token)
		node.Line = line
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
	}
}

func jsonNode(token json.Token) *yaml.Node {
	switch token := token.(type) {
	case json.Delim:
		if token == '{' {
			return &yaml.Node{Kind: yaml.MappingNode}
		}
		return &yaml.Node{Kind: yaml.SequenceNode}
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: token}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
}
