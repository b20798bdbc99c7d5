package helm

import (
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// Helm limits how deep include may recurse, but not tpl. A value that passes itself to tpl would
// overflow the stack, which names no template. The engine lets nobody wrap tpl, so the text
// given to each call goes through guardFunc: "tpl X ." is run as "tpl (guarded X) .".
const (
	guardFunc = "guarded"
	// maxFrames allows tpl about a hundred levels.
	maxFrames = 3000
)

func guard(text string) (string, error) {
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return "", errTplLoop
	}
	return guardCalls(text), nil
}

var errTplLoop = errors.New("tpl is nested too deeply; a value probably passes itself to tpl")

func guardTemplates(c *chart.Chart) {
	for _, template := range c.Templates {
		template.Data = []byte(guardCalls(string(template.Data)))
	}
	for _, dependency := range c.Dependencies() {
		guardTemplates(dependency)
	}
}

// guardCalls keeps every line where it is. Text that does not parse is left for Helm to report.
func guardCalls(text string) string {
	if !strings.Contains(text, "tpl") {
		return text
	}
	tree, trees := parse.New("guarded text"), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", trees); err != nil {
		return text
	}
	var calls []int
	for _, tree := range trees {
		findCalls(tree.Root, &calls)
	}
	slices.Sort(calls)
	for _, call := range slices.Backward(calls) {
		start := len(text) - len(strings.TrimLeft(text[call+len("tpl"):], " \t\r\n"))
		end := start + operandLength(text[start:])
		text = text[:start] + "(" + guardFunc + " " + text[start:end] + ")" + text[end:]
	}
	return text
}

func findCalls(node parse.Node, calls *[]int) {
	var children []parse.Node
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			children = node.Nodes
		}
	case *parse.PipeNode:
		if node != nil {
			for _, command := range node.Cmds {
				children = append(children, command)
			}
		}
	case *parse.CommandNode:
		if name, ok := node.Args[0].(*parse.IdentifierNode); ok && name.Ident == "tpl" && len(node.Args) > 1 {
			*calls = append(*calls, int(name.Pos))
		}
		children = node.Args
	case *parse.ActionNode:
		children = []parse.Node{node.Pipe}
	case *parse.TemplateNode:
		children = []parse.Node{node.Pipe}
	case *parse.ChainNode:
		children = []parse.Node{node.Node}
	case *parse.IfNode:
		children = []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.RangeNode:
		children = []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.WithNode:
		children = []parse.Node{node.Pipe, node.List, node.ElseList}
	}
	for _, child := range children {
		findCalls(child, calls)
	}
}

// operandLength measures the operand that text starts with. The text is known to parse.
func operandLength(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"' || c == '`' || c == '\'':
			quoted, _ := strconv.QuotedPrefix(text[i:])
			i += max(len(quoted)-1, 0)
		case c == '(':
			depth++
		case depth == 0 && strings.IndexByte(" \t\r\n)|}", c) >= 0:
			return i
		case c == ')':
			depth--
		}
	}
	return len(text)
}
