package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/plumbline-gitops/plumbline/internal/limits"
	"github.com/plumbline-gitops/plumbline/internal/ui"
)

type uiFlags struct {
	connection connection
	logging    logging
	limits     limits.Web
	port       uint16
	open       bool
}

func newUICommand() *cobra.Command {
	var f uiFlags
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open the web page, with the rights of your kubeconfig",
		Long: `Serve the web page on loopback until Ctrl-C, for a hub or a standalone agent.

The link that it prints works once, and signs that browser in as the kubeconfig's user.`,
		Example: `  plumbline ui
  plumbline ui --context hub -n team-a --port 8080 --open=false`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Uint16Var(&f.port, "port", 0, "port on 127.0.0.1 (default: any free one)")
	flags.BoolVar(&f.open, "open", true, "open the link in a browser, when run in a terminal")
	f.limits.AddFormFlag(flags)
	f.connection.addFlags(flags)
	f.logging.addFlags(flags)
	return cmd
}

func (f *uiFlags) run(cmd *cobra.Command) (err error) {
	ctx, config := cmd.Context(), ui.Config{Namespace: f.connection.namespace, Limits: f.limits}
	if config.Log, err = f.logging.logger(cmd.ErrOrStderr()); err != nil {
		return err
	}
	if config.REST, err = f.connection.config(); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(f.port)})
	if err != nil {
		return fmt.Errorf("--port: %w; choose another, or leave it out", err)
	}
	defer func() { _ = listener.Close() }() // Serve has usually closed it.
	handler, link, err := ui.Local(ctx, config, listener.Addr().(*net.TCPAddr))
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(cmd.OutOrStdout(), link); err != nil {
		return err
	}
	if out, ok := cmd.OutOrStdout().(*os.File); ok && term.IsTerminal(int(out.Fd())) {
		cmd.PrintErrln("The link works once. Ctrl-C stops the page.")
		if f.open {
			go openBrowser(link)
		}
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// openBrowser is a convenience: where it fails, the link has been printed.
func openBrowser(link string) {
	program := "xdg-open"
	if runtime.GOOS == "darwin" {
		program = "open"
	}
	_ = exec.Command(program, link).Run()
}
