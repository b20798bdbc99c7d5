package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// terminalWidth returns 0 unless out is a terminal that can move its cursor.
func terminalWidth(out io.Writer) int {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return 0
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// colour is the parameter of an ANSI sequence.
type colour string

const (
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

func colourOf(state api.State) colour {
	switch state {
	case api.Ready:
		return green
	case api.ErrApplied, api.NotReady, api.Offline:
		return red
	}
	return yellow
}

// page collects lines whose arguments may come from git or a cluster. They stay text, on one line.
type page struct {
	strings.Builder
	coloured bool
}

// newPage returns a page that has colour only on a terminal, and never with NO_COLOR.
func newPage(out io.Writer) *page {
	return &page{coloured: terminalWidth(out) > 0 && os.Getenv("NO_COLOR") == ""}
}

// blank returns an empty page for the same output.
func (p *page) blank() *page { return &page{coloured: p.coloured} }

func (p *page) line(format string, args ...string) {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = oneLine(arg)
	}
	_, _ = fmt.Fprintf(p, format+"\n", safe...)
}

func oneLine(text string) string { return strings.ReplaceAll(redact.Printable(text), "\n", `\n`) }

// tint colours a part of a format.
func (p *page) tint(c colour, format string) string {
	if !p.coloured {
		return format
	}
	return "\x1b[" + string(c) + "m" + format + "\x1b[0m"
}

// block adds each line of a text.
func (p *page) block(format, text string) {
	for line := range strings.Lines(text) {
		p.line(format, strings.TrimSuffix(line, "\n"))
	}
}

func (p *page) section(title string, body *page) {
	if body.Len() > 0 {
		p.line("\n"+p.tint(bold, "%s"), title)
		p.WriteString(body.String())
	}
}

func (p *page) writeTo(out io.Writer) error {
	_, err := io.WriteString(out, p.String())
	return err
}

// progress returns a function that shows the step under way in one line of a terminal, which ""
// clears. Elsewhere it shows nothing.
func progress(out io.Writer) func(step string) {
	width := terminalWidth(out)
	return func(step string) {
		if text := []rune(oneLine(step)); width > 0 {
			_, _ = fmt.Fprint(out, "\r\x1b[K", string(text[:min(len(text), width-1)]))
		}
	}
}

// format is the value of -o.
type format string

// addFlag makes plain, the name of the form for people, the default.
func (f *format) addFlag(cmd *cobra.Command, plain string) {
	choices := []string{plain, "json", "yaml"}
	cmd.Flags().StringVarP((*string)(f), "output", "o", plain, plain+", json or yaml")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if !slices.Contains(choices, string(*f)) {
			return fmt.Errorf("--output: %q is not %s, json or yaml", *f, plain)
		}
		return nil
	}
}

func (f format) forPrograms() bool { return f == "json" || f == "yaml" }

// encode escapes, in JSON's way, the characters that JSON allows and a terminal would act on.
func (f format) encode(out io.Writer, value any) error {
	var encoded, safe strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r > '~' && redact.Printable(string(r)) != string(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	text := safe.String()
	if f == "yaml" {
		converted, err := yaml.JSONToYAML([]byte(text))
		if err != nil {
			return err
		}
		text = string(converted)
	}
	_, err := io.WriteString(out, text)
	return err
}
