// Package browser drives a headless Chromium, for the tests of the web page and for its screenshots.
package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

func find() (string, error) {
	if given := os.Getenv("PLUMBLINE_TEST_CHROMIUM"); given != "" {
		return exec.LookPath(given)
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "google-chrome-stable"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("there is no Chromium on PATH; install it (on Debian: apt-get install chromium), or name it or Chrome in PLUMBLINE_TEST_CHROMIUM")
}

// Start returns the context of a new browser's tab, for chromedp's actions. The browser has an empty
// profile, and resolves no name but localhost. chromedp turns its sandbox off only for root.
func Start(ctx context.Context) (tab context.Context, stop func(), err error) {
	path, err := find()
	if err != nil {
		return nil, nil, err
	}
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2 * time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	})...)
	tab, closeTab := chromedp.NewContext(ctx)
	stop = func() {
		closeTab()
		stopProcess()
	}
	if err := chromedp.Do(tab, Desktop.Use()); err != nil {
		stop()
		return nil, nil, fmt.Errorf("starting %s: %w", path, err)
	}
	return tab, stop, nil
}

// Screen is a size and a colour scheme.
type Screen struct {
	Width, Height int64
	Dark          bool
}

// The two usual screens.
var (
	Desktop = Screen{Width: 1280, Height: 720}
	Phone   = Screen{Width: 390, Height: 760, Dark: true}
)

// Use makes the tab look like the screen.
func (s Screen) Use() chromedp.Action[chromedp.Void] {
	scheme := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: "light"}
	if s.Dark {
		scheme.Value = "dark"
	}
	return chromedp.Steps(chromedp.EmulateViewport(s.Width, s.Height), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{scheme}})
		return err
	}))
}

// Screenshot saves the whole page as a PNG file.
func Screenshot(tab context.Context, path string) error {
	image, err := chromedp.Run(tab, chromedp.FullScreenshot(100))
	if err != nil {
		return err
	}
	return os.WriteFile(path, image, 0o644)
}
