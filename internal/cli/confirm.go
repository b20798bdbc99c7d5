package cli

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/operate"
)

// confirmation holds the flags of a command that overwrites edits, and says so first.
type confirmation struct{ yes, dryRun bool }

func (f *confirmation) addFlags(flags *pflag.FlagSet) {
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask; without a terminal nothing is asked anyway")
	flags.BoolVar(&f.dryRun, "dry-run", false, "only say what would happen")
}

// ask prints the preview. On a terminal it then asks, and refuses if the preview has changed by the time of the answer.
func (f *confirmation) ask(cmd *cobra.Command, c client.Reader, preview operate.Preview, action api.Action) (proceed bool, err error) {
	p := newPage(cmd.OutOrStdout())
	describePreview(p, preview, action)
	if caveat := preview.Caveat(); caveat != "" {
		p.line("Note: %s.", caveat)
	}
	if err := p.writeTo(cmd.OutOrStdout()); err != nil || f.dryRun && (len(preview.Reaches) > 0 || preview.FromSums) {
		return false, err
	}
	if f.dryRun {
		return false, errors.New("nothing is deployed for " + preview.Target.Where())
	}
	if p.Len() == 0 {
		return true, nil
	}
	if asked, err := f.prompt(cmd); !asked || err != nil {
		return err == nil, err
	}
	_, err = operate.Confirm(cmd.Context(), c, preview.Target, preview.Object, action, preview.Digest(action))
	return err == nil, err
}

// prompt asks only if somebody can both see the question and answer it.
func (f *confirmation) prompt(cmd *cobra.Command) (asked bool, err error) {
	if f.yes || !isTerminal(cmd.InOrStdin()) || !isTerminal(cmd.OutOrStdout()) {
		return false, nil
	}
	_, _ = io.WriteString(cmd.OutOrStdout(), "Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // The end of the input is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return true, nil
		}
	}
	return true, errors.New("nothing was done")
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// askToSync is ask for a sync, which a user may ask for without the right to read the clusters' reports.
func (f *confirmation) askToSync(cmd *cobra.Command, c client.Reader, t operate.Target) (proceed bool, err error) {
	preview, err := operate.ReadPreview(cmd.Context(), c, t, "")
	if apierrors.IsForbidden(err) && !f.dryRun {
		cmd.PrintErrln("note: you may not read what this overwrites and which hooks it runs:", oneLine(err.Error()))
		_, err = f.prompt(cmd)
		return err == nil, err
	} else if err != nil {
		return false, err
	}
	return f.ask(cmd, c, preview, api.ActionSync)
}

func describePreview(p *page, preview operate.Preview, action api.Action) {
	const mostQuiet, mostEdits = 20, 50
	var quiet []string
	for i, r := range preview.Concerns(action) {
		obstacle := r.Obstacle(action)
		if i >= mostQuiet && r.Drifted == 0 && obstacle == "" && len(r.Hooks) == 0 {
			quiet = append(quiet, r.String())
			continue
		}
		p.line(p.tint(bold, "%s")+" %s", r.String(), r.Commits())
		if obstacle != "" {
			p.line("  "+p.tint(red, "not now")+"     %s", obstacle)
		}
		verb := "overwrites"
		if action == api.ActionCorrect && obstacle != "" {
			verb = "leaves    "
		}
		for _, edit := range r.Edits(mostEdits) {
			p.line("  "+p.tint(yellow, verb)+"  %s", edit)
		}
		if action == api.ActionSync {
			describeHooks(p, r)
		}
	}
	if len(quiet) > 0 {
		p.line("%s more have no edits and no hooks: %s", strconv.Itoa(len(quiet)), some(quiet))
	}
}

func describeHooks(p *page, r operate.Reach) {
	for _, hook := range r.Hooks {
		p.line("  runs hook   %s", hook)
	}
	if r.Wanted != "" && r.Wanted != r.Running {
		p.line("  runs        any hooks of commit %s", short(r.Wanted))
	}
}
