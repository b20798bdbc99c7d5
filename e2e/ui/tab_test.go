package ui_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/plumbline-gitops/plumbline/e2e/browser"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tab is a browser as a person uses it.
type tab struct{ ctx context.Context }

// openBrowser fails the test if a script throws, or a page breaks the content security policy.
func openBrowser(t *testing.T) tab {
	ctx, stop, err := browser.Start(context.WithoutCancel(t.Context()))
	must(t, err)
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				t.Errorf("the browser says: %s", m)
			}
		}
	})
	t.Cleanup(func() {
		stop()
		reading.Wait()
	})
	return tab{ctx}
}

func (b tab) do(t *testing.T, steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	must(t, chromedp.Do(ctx, steps...))
}

func (b tab) open(t *testing.T, address string) {
	t.Helper()
	b.do(t, chromedp.Navigate(address))
}

func evaluate[T any](b tab, script string) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func (b tab) run(t *testing.T, script string) {
	t.Helper()
	_, err := evaluate[chromedp.Void](b, script)
	must(t, err)
}

// await waits until the expression is true.
func (b tab) await(t *testing.T, expression string) {
	t.Helper()
	harness.Eventually(t, func() error {
		holds, err := evaluate[bool](b, "Boolean("+expression+")")
		if err == nil && !holds {
			text, _ := evaluate[string](b, `location.href + "\n" + document.body.innerText`)
			err = fmt.Errorf("%s is false at %s", expression, text)
		}
		return err
	})
}

func element(selector string) string {
	return "document.querySelector(" + strconv.Quote(selector) + ")"
}

// sees waits until the element shows each of the texts.
func (b tab) sees(t *testing.T, selector string, texts ...string) {
	t.Helper()
	conditions := []string{element(selector)}
	for _, text := range texts {
		conditions = append(conditions, element(selector)+`.innerText.replace(/\s+/g, " ").includes(`+strconv.Quote(text)+")")
	}
	b.await(t, strings.Join(conditions, " && "))
}

func (b tab) text(t *testing.T, selector string) string {
	t.Helper()
	b.sees(t, selector)
	text, err := evaluate[string](b, element(selector)+".textContent")
	must(t, err)
	return text
}

// follow presses Enter on a link or a button, and waits for the page that it leads to.
func (b tab) follow(t *testing.T, selector string) {
	t.Helper()
	b.await(t, `document.readyState == "complete" && `+element(selector))
	b.run(t, "window.left = true; "+element(selector)+".focus()")
	b.do(t, chromedp.KeyEvent("\r"))
	b.await(t, `!window.left && document.readyState == "complete"`)
}

func (b tab) submitToken(t *testing.T, token string) {
	t.Helper()
	b.sees(t, "#token")
	b.run(t, element("#token")+".value = "+strconv.Quote(token))
	b.follow(t, "main button")
}

// signIn ends any session, and starts one that leads to the address.
func (b tab) signIn(t *testing.T, address, token string) {
	t.Helper()
	start, err := url.Parse(address)
	must(t, err)
	b.open(t, start.Scheme+"://"+start.Host+"/namespaces") // A live page would reload itself on signing out, and abort the next step.
	b.run(t, `fetch("/signout", {method: "POST"}).then(() => {})`)
	b.open(t, address)
	b.submitToken(t, token)
	b.sees(t, ".user")
}

// act presses an action's button and confirms.
func (b tab) act(t *testing.T, action string) {
	t.Helper()
	b.follow(t, "a#action-"+action)
	b.look(t, "confirm-"+action)
	b.follow(t, "#confirm button")
}

// look checks that the page fits a phone, and that nothing in it is markup or a secret from the cluster.
// If PLUMBLINE_TEST_SCREENSHOTS names a folder, it saves the page there at both widths.
func (b tab) look(t *testing.T, name string) {
	t.Helper()
	html, err := evaluate[string](b, "document.documentElement.outerHTML")
	must(t, err)
	checkHarmless(t, name, html)
	for _, screen := range []browser.Screen{browser.Phone, browser.Desktop} {
		b.do(t, screen.Use())
		excess, err := evaluate[int](b, "document.documentElement.scrollWidth - innerWidth")
		must(t, err)
		if excess > 0 {
			t.Errorf("%s is %d pixels wider than a screen of %d", name, excess, screen.Width)
		}
		if dir := os.Getenv("PLUMBLINE_TEST_SCREENSHOTS"); dir != "" {
			must(t, browser.Screenshot(b.ctx, filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, screen.Width))))
		}
	}
}
