package gitsource

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// Errors to test for with errors.Is. The full message names the repository
// and the next step.
var (
	ErrInvalidURL         = errors.New("invalid repository URL")
	ErrRepositoryNotFound = errors.New("repository not found")
	ErrEmptyRepository    = errors.New("the repository is empty")
	ErrRefNotFound        = errors.New("ref not found")
	ErrCredentials        = errors.New("credentials refused")
	ErrHostKey            = errors.New("host key not trusted")
	ErrLimit              = errors.New("limit exceeded")
	ErrOutsideTree        = errors.New("a symbolic link leads outside the repository")
)

var (
	errEmpty = fmt.Errorf("%w; push a first commit", ErrEmptyRepository)
	// errDamaged marks objects that are missing or wrong. A fetch that
	// relies on nothing cached may cure it.
	errDamaged = errors.New("damaged git data")
)

func commitNotFound(commit string) error {
	return fmt.Errorf("%w: no branch or tag leads to a commit %s; push it, or choose another revision", ErrRefNotFound, commit)
}

// safeError has a message that is fit for a status or a terminal.
type safeError struct {
	message string
	cause   error
}

func (e *safeError) Error() string { return e.message }
func (e *safeError) Unwrap() error { return e.cause }

const maxMessageBytes = 1500

// explain names the repository, and cleans the message: it may quote the
// server, and a server may quote credentials or send terminal escapes.
func (l *location) explain(ctx context.Context, err error) error {
	// An interrupted transfer fails in many ways that all hide the reason.
	cause := ctx.Err()
	if deadline, ok := ctx.Deadline(); ok && cause == nil && !time.Now().Before(deadline) {
		cause = context.DeadlineExceeded // A dial has its own timer, which may fire before the context's.
	}
	switch {
	case errors.Is(cause, context.DeadlineExceeded):
		err = fmt.Errorf("%w; check the server, or raise the git timeout", cause)
	case cause != nil:
		err = cause
	}
	message := err.Error()
	for _, secret := range l.secrets() { // However short it is.
		message = strings.ReplaceAll(message, secret, "***")
	}
	message = l.display + ": " + redact.Values(l.secrets()).Text(message)
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes] + "..."
	}
	return &safeError{message: printable(message), cause: err}
}

// secrets lists the forms in which a credential could come back, longest first.
func (l *location) secrets() []string {
	var secrets []string
	for _, c := range append(l.issued.credentials(), l.credentials, l.credentialsFor(false)) {
		user, password := c.basicAuth()
		if user+password == "" {
			continue
		}
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
		if l.scheme != "ssh" && (password == "" || password == "x-oauth-basic") {
			secrets = append(secrets, user) // https://TOKEN@host/
		}
	}
	for _, secret := range []string{l.inURL.Password, l.credentials.Password, l.credentials.Token, l.credentials.SSHKeyPassphrase} {
		if secret != "" {
			secrets = append(secrets, secret, url.QueryEscape(secret), url.PathEscape(secret))
		}
	}
	for _, token := range l.issued.credentials() {
		secrets = append(secrets, token.Password)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s)
}
