package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Document is one document of a file. Documents of one file are not safe for concurrent use.
type Document struct {
	File string
	// Lenient settles a repeated key as kubectl does, and adds to Warnings in place of failing.
	// It is for chart values, and for text that the repository's author may be unable to change.
	Lenient bool
	// LenientUnder names a key whose value, at any depth, is read as if Lenient were set.
	LenientUnder string
	// Essential, if set, makes Decode fail for the unknown keys that it returns true for. It gets
	// the path of the key's mapping, the key, and the one that was most likely meant, or "".
	Essential func(parent []any, key, meant string) bool
	// AnyScalar reads a scalar that has no meaning in Kubernetes as text, in place of failing.
	AnyScalar bool
	Warnings  []error

	root   *yaml.Node
	budget *Budget
	// isObject is nil until a repeated key asks.
	isObject *bool
}

// Parse is Budget.Parse for a file by itself, with the default limits.
func Parse(file string, data []byte) ([]*Document, error) {
	return NewBudget(Limits{}).Parse(file, data)
}

// ParseOne is Budget.ParseOne for a file by itself, with the default limits.
func ParseOne(file string, data []byte) (*Document, error) {
	return NewBudget(Limits{}).ParseOne(file, data)
}

// Parse returns the documents of a file that are not empty. Every error is an *Error.
func (b *Budget) Parse(file string, data []byte) ([]*Document, error) {
	if err := b.Spend(file, data); err != nil {
		return nil, err
	}
	if len(data) > largeFile {
		b.large.Lock()
		defer b.large.Unlock()
	}
	text, err := Text(file, data)
	if err == nil {
		err = b.admit(file, text)
	}
	if err != nil {
		return nil, err
	}
	roots, warnings, err := b.parseText(file, text)
	if err == nil {
		err = b.spendValues(file, roots)
	}
	if err != nil {
		return nil, err
	}
	var documents []*Document
	for _, root := range roots {
		if !isNull(root) {
			documents = append(documents, &Document{File: file, Warnings: warnings, root: root, budget: b})
			warnings = nil
		}
	}
	return documents, nil
}

// ParseOne reads a file that holds at most one document. An empty file gives an empty mapping.
func (b *Budget) ParseOne(file string, data []byte) (*Document, error) {
	documents, err := b.Parse(file, data)
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return &Document{File: file, root: &yaml.Node{Kind: yaml.MappingNode}, budget: b}, nil
	case len(documents) > 1:
		return nil, Errorf(file, documents[1].Line(), "a second document starts here, and this file can hold only one; remove the \"---\" above it")
	}
	return documents[0], nil
}

// parseText reads JSON as JSON and all other text as YAML, whatever the file's name, as kubectl does.
// A file that is named .json gets the JSON parser's complaint: as the error if it is no YAML either,
// and as a warning if it is YAML in braces, which takes NaN or "1 // one" for a string.
func (b *Budget) parseText(file string, text []byte) (roots []*yaml.Node, warnings []error, err error) {
	namedJSON := strings.EqualFold(path.Ext(file), ".json")
	roots, jsonErr := b.parseJSON(file, text)
	// To JSON, a plain scalar such as 8000-8080 or 007 is several values that follow each other.
	isScalar := len(roots) > 0 && roots[0].Kind == yaml.ScalarNode
	if jsonErr == nil && (namedJSON || !isScalar) {
		return roots, nil, nil
	}
	roots, err = parseYAML(text)
	switch {
	case namedJSON && err != nil:
		return nil, nil, jsonErr
	case namedJSON && len(roots) > 0 && roots[0].Style == yaml.FlowStyle:
		if located, ok := errors.AsType[*Error](jsonErr); ok {
			warnings = append(warnings, Errorf(file, located.Line, "%w; the file is read as YAML, which may change a value", located.Err))
		}
		return roots, warnings, nil
	case err == nil:
		return roots, nil, nil
	case strings.Contains(err.Error(), "exceeded max depth"): // The parser's own limit, which has no type.
		return nil, nil, b.tooDeep(file, 0)
	}
	return nil, nil, explain(file, text, err)
}

func parseYAML(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

var (
	parserPrefix  = regexp.MustCompile(`^yaml: (line \d+: )?`)
	unknownAnchor = regexp.MustCompile(`(?s)unknown anchor .*`)
	hardSpace     = regexp.MustCompile(`^[ -]*([\w./-]+:)?\x{a0}`)
	tabIndent     = regexp.MustCompile(`^[ -]*\t`)
)

// explain finds the line of a syntax error. The parser reports where the enclosing block began,
// or no line at all, so this looks for the shortest start of the file that fails in the same way.
func explain(file string, text []byte, failure error) error {
	lines := bytes.SplitAfter(text, []byte("\n"))
	ends := make([]int, len(lines))
	end := 0
	for i, line := range lines {
		end += len(line)
		ends[i] = end
	}
	index := sort.Search(len(lines)-1, func(i int) bool {
		_, err := parseYAML(text[:ends[i]])
		return err != nil && err.Error() == failure.Error()
	})
	cause := parserPrefix.ReplaceAllString(failure.Error(), "")
	// The anchor's name may be a password that starts with a star.
	cause = unknownAnchor.ReplaceAllString(cause, `an alias names no anchor; quote a value that starts with "*"`)
	wrongSpace := slices.IndexFunc(lines[:index+1], hardSpace.Match)
	switch line := lines[index]; {
	case tabIndent.Match(line):
		cause = "the line is indented with a tab; YAML needs spaces"
	case bytes.HasPrefix(line, []byte("```")):
		cause = "the line is a Markdown fence; remove it"
	case wrongSpace >= 0:
		index, cause = wrongSpace, "the line is spaced with a non-breaking space; use a plain one"
	case bytes.Contains(line, []byte("{{")):
		cause += templateHint
	}
	return Errorf(file, index+1, "invalid YAML: %s", cause)
}

const templateHint = `; quote text that starts with "{{", or move a Helm template to templates/`

// Line returns the line of the value at a path of keys and indexes, or of its nearest ancestor.
// Keys are matched exactly if possible, else without regard to case.
func (d *Document) Line(path ...any) int {
	_, line := d.find(path)
	return line
}

// Has reports whether the document has a key or an entry at the path.
func (d *Document) Has(path ...any) bool {
	node, _ := d.find(path)
	return node != nil
}

// IsNull reports whether the document has a key at the path, and no value for it.
func (d *Document) IsNull(path ...any) bool {
	node, _ := d.find(path)
	return node != nil && node.ShortTag() == "!!null"
}

// Spelling returns the scalar at the path as the file spells it.
func (d *Document) Spelling(path ...any) string {
	if node, _ := d.find(path); node != nil {
		return node.Value
	}
	return ""
}

// Errorf returns an *Error at the line of the path.
func (d *Document) Errorf(path []any, format string, args ...any) error {
	return Errorf(d.File, d.Line(path...), format, args...)
}

func (d *Document) find(path []any) (*yaml.Node, int) {
	node, line := d.root, d.root.Line
	for _, step := range path {
		var at *yaml.Node
		switch step := step.(type) {
		case string:
			at, node = lookup(node, step, map[*yaml.Node]bool{})
		case int:
			if node.Kind == yaml.SequenceNode && step < len(node.Content) {
				at, node = node.Content[step], node.Content[step]
			}
		}
		if at == nil {
			return nil, line
		}
		node, line = follow(node), at.Line
	}
	return node, line
}

func lookup(node *yaml.Node, name string, seen map[*yaml.Node]bool) (key, value *yaml.Node) {
	if node.Kind != yaml.MappingNode || seen[node] {
		return nil, nil
	}
	seen[node] = true
	for i := 0; i < len(node.Content); i += 2 {
		k, v := node.Content[i], node.Content[i+1]
		switch {
		case k.Value == name:
			return k, v
		case key != nil:
		case strings.EqualFold(k.Value, name):
			key, value = k, v
		case isMerge(k):
			for _, source := range mergeSources(v) {
				if key == nil {
					key, value = lookup(follow(source), name, seen)
				}
			}
		}
	}
	return key, value
}

func follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" && key.Value == "<<" }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func mergeSources(value *yaml.Node) []*yaml.Node {
	if value.Kind == yaml.SequenceNode {
		return value.Content
	}
	return []*yaml.Node{value}
}

// IsEmpty reports whether the document is "{}" or "[]".
func (d *Document) IsEmpty() bool { return d.root.Kind != yaml.ScalarNode && len(d.root.Content) == 0 }
