package sops

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// document is a document of a YAML or JSON file. Its values are replaced in its nodes.
type document struct {
	root     *yaml.Node
	isObject bool
	// nameless is set once a blank has taken the place of the object's kind or name.
	nameless bool
	values   []value
	// comments holds the items of lists that have turned out to be comments.
	comments map[*yaml.Node]scalar
}

func (f *File) parseTree(text []byte, limits yamlfile.Limits) error {
	budget := yamlfile.NewBudget(limits)
	parsed, err := budget.Parse(f.name, bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))) // CRLF makes the parser misplace comments.
	if err != nil {
		if operatorLine.Match(text) { // It is a template.
			return nil
		}
		return err
	}
	var documents []*document
	parts := map[string]*part{}
	for _, p := range parsed {
		d := &document{root: p.Node(), isObject: objectfile.IsManifest(p), comments: map[*yaml.Node]scalar{}}
		documents = append(documents, d)
		if !p.Has("sops", "mac") && !p.Has("sops", "lastmodified") || IsForOperator(p.Spelling("kind")) {
			continue
		}
		m, err := newMetadata(d.takeMetadata())
		if err == nil {
			err = d.collect(d.root, nil, budget.Depth)
		}
		if err != nil {
			return p.Errorf(nil, "%w", err)
		}
		if parts[m.MAC] == nil {
			parts[m.MAC] = &part{metadata: m}
			f.parts = append(f.parts, parts[m.MAC])
		}
		parts[m.MAC].values = append(parts[m.MAC].values, d.values...)
		f.Objects = f.Objects || d.isObject
	}
	f.text = func() ([]byte, error) { return writeYAML(documents, f.Objects && f.KeepLines) }
	if len(f.parts) == 0 || !json.Valid(text) {
		return nil
	}
	only := documents[0]
	f.text = only.writeJSON
	if c := only.root.Content; len(c) == 2 && c[0].Value == "data" && c[1].Kind == yaml.ScalarNode && !strings.EqualFold(path.Ext(f.name), ".json") {
		f.Binary = true
		f.text = func() ([]byte, error) { return []byte(c[1].Value), nil }
	}
	return nil
}

// takeMetadata removes the key "sops", and returns its fields as newMetadata takes them.
func (d *document) takeMetadata() map[string]string {
	fields := map[string]string{}
	for i := 0; i+1 < len(d.root.Content); i += 2 {
		key := d.root.Content[i]
		if key.Value != "sops" {
			continue
		}
		for pair := range slices.Chunk(d.root.Content[i+1].Content, 2) {
			flatten(fields, pair[0].Value, pair[len(pair)-1])
		}
		d.root.FootComment = strings.TrimSpace(key.HeadComment + "\n" + d.root.FootComment)
		d.root.Content = slices.Delete(d.root.Content, i, i+2)
		break
	}
	return fields
}

func flatten(fields map[string]string, name string, node *yaml.Node) {
	const longest = 200 // No field that is read has a longer name.
	switch {
	case len(name) > longest:
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			flatten(fields, name+"__map_"+pair[0].Value, pair[1])
		}
	case node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			flatten(fields, name+"__list_"+strconv.Itoa(i), item)
		}
	default:
		fields[name] = node.Value
	}
}

// collect lists the values at and below a node, in their order. The items of a list share its path.
func (d *document) collect(node *yaml.Node, at []string, depth int) error {
	if depth == 0 {
		return errors.New("sops: values are nested too deeply; raise --max-yaml-depth")
	}
	d.collectComments(node, at)
	switch node.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			below := append(slices.Clip(at), pair[0].Value)
			d.collectComments(pair[0], below)
			if err := d.collect(pair[1], below, depth-1); err != nil {
				return err
			}
		}
	case yaml.SequenceNode:
		for _, item := range node.Content {
			if err := d.collect(item, at, depth-1); err != nil {
				return err
			}
		}
	case yaml.ScalarNode:
		names := d.isObject && slices.Contains([]string{"apiVersion:", "kind:", "metadata:name:", "metadata:namespace:"}, pathData(at))
		d.values = append(d.values, value{text: inMAC(node), path: at, line: node.Line, names: names, set: func(s scalar) {
			d.nameless = d.nameless || names && s.blank
			d.set(node, s)
		}})
	default:
		return fmt.Errorf("sops: the document has an alias, which sops never writes: %w", ErrMAC)
	}
	return nil
}

func (d *document) collectComments(node *yaml.Node, at []string) {
	for _, comment := range []*string{&node.HeadComment, &node.LineComment, &node.FootComment} {
		if !strings.Contains(*comment, envelopeStart) {
			continue
		}
		for line := range strings.SplitSeq(*comment, "\n") {
			if text := strings.TrimSpace(strings.TrimPrefix(line, "#")); strings.HasPrefix(text, envelopeStart) {
				d.values = append(d.values, value{text: text, path: at, comment: true, set: func(s scalar) {
					*comment = strings.Replace(*comment, line, d.commentOf(s), 1)
				}})
			}
		}
	}
}

// commentOf keeps only the line of a comment in an object: it could reach a template, and no cluster gets it.
func (d *document) commentOf(s scalar) string {
	if d.isObject {
		return "#"
	}
	return "#" + s.text
}

// inMAC spells a scalar as sops does, which reads YAML 1.2.
func inMAC(node *yaml.Node) string {
	if node.ShortTag() == "!!str" {
		return node.Value
	}
	var decoded any
	if node.Decode(&decoded) != nil {
		return node.Value
	}
	switch v := decoded.(type) {
	case nil:
		return ""
	case bool:
		return scalar{kind: kindBool, text: strconv.FormatBool(v)}.inMAC()
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case time.Time:
		return v.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(decoded)
}

func (d *document) set(node *yaml.Node, s scalar) {
	node.Value, node.Tag, node.Style = s.text, "", 0
	switch {
	case s.kind == kindComment:
		d.comments[node] = s
	case s.kind == kindFloat && nonFinite[s.text] != "":
		node.Value = nonFinite[s.text]
	case s.kind == kindFloat:
		number, _ := strconv.ParseFloat(s.text, 64) // It was checked when it was decrypted.
		text, _ := json.Marshal(number)             // It is finite.
		node.Value = string(text)
	case s.kind == kindString || s.kind == kindBytes:
		node.Style = yaml.DoubleQuotedStyle
		if !d.isObject { // An object keeps one line for each value, so that messages give the lines of the file.
			node.Style = usualStyle(s.text)
		}
		node.Tag = "!!str"
	}
}

var nonFinite = map[string]string{"+Inf": ".inf", "-Inf": "-.inf", "NaN": ".nan"}

// usualStyle returns the style in which sops writes a string, unless kubectl or Helm would then read something else.
func usualStyle(text string) yaml.Style {
	written, err := yaml.Marshal(map[string]string{"k": text})
	if err != nil {
		return yaml.DoubleQuotedStyle
	}
	parsed, err := yamlfile.ParseOne("", written)
	if err != nil {
		return yaml.DoubleQuotedStyle
	}
	read, _ := parsed.Value() // An error gives no fields.
	if fields, _ := read.(map[string]any); fields["k"] != text {
		return yaml.DoubleQuotedStyle
	}
	return parsed.Node().Content[1].Style &^ yaml.TaggedStyle
}
