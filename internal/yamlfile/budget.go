package yamlfile

import (
	"bytes"
	"cmp"
	"sync"
	"sync/atomic"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline-gitops/plumbline/internal/bytesize"
)

// Limits bound what files may cost once they are parsed. A zero field has its default.
type Limits struct {
	// TextBytes bounds the text of all files.
	TextBytes int64
	// Values bounds the keys, scalars, lists and mappings of all files, as they are written.
	Values int
	// AliasBytes bounds what all aliases expand to. A value counts as 32 bytes plus its text.
	AliasBytes int64
	// Depth bounds the nesting of one document.
	Depth int
}

// The defaults of Limits.
const (
	DefaultTextBytes  = 64 << 20
	DefaultValues     = 1_000_000
	DefaultAliasBytes = 16 << 20
	DefaultDepth      = 200
)

// Budget holds several files to one set of Limits. It is safe for concurrent use.
type Budget struct {
	Limits
	text, values, aliased atomic.Int64
	// large is held while a large file is parsed, because its values are charged only afterwards.
	large sync.Mutex
}

const largeFile = 64 << 10

// NewBudget returns one of which nothing is spent.
func NewBudget(l Limits) *Budget {
	return &Budget{Limits: Limits{
		TextBytes: cmp.Or(l.TextBytes, DefaultTextBytes), Values: cmp.Or(l.Values, DefaultValues),
		AliasBytes: cmp.Or(l.AliasBytes, DefaultAliasBytes), Depth: cmp.Or(l.Depth, DefaultDepth),
	}}
}

// Spend counts a file that is kept without being parsed.
func (b *Budget) Spend(file string, data []byte) error {
	if b.text.Add(int64(len(data))) > b.TextBytes {
		return Errorf(file, 0, "the bundle's text is larger than the limit of %s; split the bundle, or raise --max-bundle-size", bytesize.String(b.TextBytes))
	}
	return nil
}

// admit judges a file before the parser spends about 200 bytes on each of its values. Each value
// needs one of these marks, or shares it with one other. Marks inside strings count too.
func (b *Budget) admit(file string, text []byte) error {
	if len(text) <= b.Values {
		return b.spendValues(file, nil)
	}
	marks := 0
	for _, mark := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029", ",", ":", "[", "{", "?", "- ", "-\t"} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks-bytes.Count(text, []byte("\r\n")) > b.Values {
		return b.tooManyValues(file)
	}
	return b.spendValues(file, nil)
}

func (b *Budget) spendValues(file string, roots []*yaml.Node) error {
	if b.values.Add(countNodes(roots)) > int64(b.Values) {
		return b.tooManyValues(file)
	}
	return nil
}

func countNodes(nodes []*yaml.Node) int64 {
	count := int64(len(nodes))
	for _, node := range nodes {
		count += countNodes(node.Content)
	}
	return count
}

func (b *Budget) tooManyValues(file string) error {
	return Errorf(file, 0, "the bundle has more than the limit of %d YAML values; split the bundle, or raise --max-yaml-values", b.Values)
}

func (b *Budget) spendAlias(file string, node *yaml.Node) error {
	const nodeBytes = 32
	if b.aliased.Add(int64(nodeBytes+len(node.Value))) > b.AliasBytes {
		return Errorf(file, node.Line, "aliases expand to more than the limit of %s; use fewer, or raise --max-alias-size", bytesize.String(b.AliasBytes))
	}
	return nil
}

func (b *Budget) tooDeep(file string, line int) error {
	return Errorf(file, line, "values are nested more than %d levels deep; look for an alias inside its own anchor, or raise --max-yaml-depth", b.Depth)
}
