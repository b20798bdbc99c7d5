package sops

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// tidy turns the items that are comments into comments again, and lets the encoder choose !!binary for a string that needs it.
func (d *document) tidy(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && Whole(node.Value) != node.Value {
		node.Tag, node.Style = "", 0
	}
	var kept []*yaml.Node
	var above []string
	for _, child := range node.Content {
		if s, isComment := d.comments[child]; isComment && node.Kind == yaml.SequenceNode {
			above = append(above, d.commentOf(s))
			continue
		}
		if above != nil {
			child.HeadComment = strings.TrimSpace(strings.Join(append(above, child.HeadComment), "\n"))
		}
		d.tidy(child)
		kept, above = append(kept, child), nil
	}
	node.Content = kept
}

// writeYAML can start each document on the line that it has in the encrypted file.
func writeYAML(documents []*document, keepLines bool) ([]byte, error) {
	var out bytes.Buffer
	lines := 0
	for _, d := range documents {
		if d.nameless {
			continue
		}
		d.tidy(d.root)
		text, err := yaml.Marshal(d.root)
		if err != nil {
			return nil, err
		}
		start := ""
		if out.Len() > 0 {
			start = "---\n"
		}
		if keepLines {
			taken := lines + strings.Count(start, "\n") + leadingComments(text)
			start += strings.Repeat("\n", max(d.root.Line-1-taken, 0))
		}
		out.WriteString(start)
		out.Write(text)
		lines += strings.Count(start, "\n") + bytes.Count(text, []byte("\n"))
	}
	return out.Bytes(), nil
}

func leadingComments(text []byte) (n int) {
	for line := range bytes.Lines(text) {
		if line[0] != '#' {
			break
		}
		n++
	}
	return n
}

func (d *document) writeJSON() ([]byte, error) {
	if d.nameless {
		return nil, nil
	}
	var out bytes.Buffer
	err := json.Indent(&out, append(d.appendJSON(nil, d.root), '\n'), "", "\t")
	return out.Bytes(), err
}

func (d *document) appendJSON(out []byte, node *yaml.Node) []byte {
	if node.Kind == yaml.ScalarNode {
		switch tag := node.ShortTag(); {
		case tag == "!!null":
			return append(out, "null"...)
		case tag != "!!str" && tag != "!!timestamp":
			return append(out, node.Value...)
		}
		quoted, _ := json.Marshal(node.Value) // A string always marshals.
		return append(out, quoted...)
	}
	marks := "[,,]"
	if node.Kind == yaml.MappingNode {
		marks = "{,:}"
	}
	out = append(out, marks[0])
	for i, child := range slices.DeleteFunc(node.Content, func(n *yaml.Node) bool { return d.comments[n].kind != "" }) {
		if i > 0 {
			out = append(out, marks[1+i%2])
		}
		out = d.appendJSON(out, child)
	}
	return append(out, marks[3])
}
