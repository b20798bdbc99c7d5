package chartsource

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/plumbline-gitops/plumbline/internal/bytesize"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// Errors to test for with errors.Is. The full message names the chart and the next step.
var (
	ErrInvalid     = errors.New("invalid source")
	ErrNotFound    = errors.New("not found")
	ErrCredentials = errors.New("access refused")
	ErrDamaged     = errors.New("damaged download")
	ErrLimit       = errors.New("limit exceeded")
)

func tooLarge(what string, limit int64, flag string) error {
	return fmt.Errorf("%w: %s is larger than the limit of %s; raise %s if that is expected", ErrLimit, what, bytesize.String(limit), flag)
}

// statusError quotes nothing that the server wrote. Sent says whether it was given credentials.
func (d *download) statusError(code int, place string, sent bool) error {
	switch code {
	case http.StatusNotFound:
		return fmt.Errorf("%w: %s answered HTTP 404; check the URL", ErrNotFound, place)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w: %s answered HTTP %d; %s", ErrCredentials, place, code, d.refusalHint(sent, d.credentials.hasPassword()))
	default:
		return fmt.Errorf("%s answered HTTP %d %s", place, code, http.StatusText(code))
	}
}

func (d *download) refusalHint(sent, held bool) string {
	switch {
	case sent:
		return "check that the credentials are current and may read it"
	case !held:
		return "no credentials were given; set helmSecretName and helmRepoURLRegex in the GitRepo"
	case d.allowed.pattern == nil:
		return "credentials were not sent because helmRepoURLRegex is empty; set it to the URLs that may have them"
	default:
		return "credentials were not sent because helmRepoURLRegex does not allow this URL; make it match, with the whole host name"
	}
}

// urlSecrets matches the user and the query of a URL in a library's message.
var urlSecrets = regexp.MustCompile(`(https?://)(?:[^\s"/]*@)?([^\s"?]*)(?:\?[^\s"]*)?`)

// conceal makes an error's text safe to show.
func conceal(err error, c Credentials) error {
	secrets := redact.Values{c.Password, string(c.SSHKey)}
	if c.hasPassword() {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password)))
	}
	text := secrets.Text(urlSecrets.ReplaceAllString(err.Error(), "$1$2"))
	return &concealed{text: redact.Printable(text), err: err}
}

type concealed struct {
	text string
	err  error
}

func (c *concealed) Error() string { return c.text }
func (c *concealed) Unwrap() error { return c.err }
