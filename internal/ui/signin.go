package ui

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/plumbline-gitops/plumbline/internal/limits"
)

// Handler serves the page to visitors who sign in with a bearer token. Its watches end with ctx.
func Handler(ctx context.Context, config Config) http.Handler {
	s := newServer(ctx, config, cookies{prefix: "plumbline", key: (&sharedKey{Config: config}).get, revoked: newRevoked()})
	attempts := limits.NewRate(s.Limits.SignIns)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /signin", func(w http.ResponseWriter, r *http.Request) {
		s.show(w, &visit{request: r}, signInPage(http.StatusOK, r.URL.Query().Get("next"), ""))
	})
	mux.HandleFunc("POST /signin", func(w http.ResponseWriter, r *http.Request) {
		next := r.PostFormValue("next")
		status, problem := http.StatusTooManyRequests, "There have been too many attempts. Wait a few seconds, then try again. The server's --max-sign-in-rate sets the limit."
		if attempts.Allow(r.RemoteAddr) {
			status, problem = s.signIn(w, r)
		}
		if problem != "" {
			s.show(w, &visit{request: r}, signInPage(status, next, problem))
			return
		}
		http.Redirect(w, r, ownPath(next), http.StatusSeeOther)
	})
	mux.HandleFunc("POST /signout", func(w http.ResponseWriter, r *http.Request) {
		s.cookies.signOut(w, r)
		http.Redirect(w, r, "/signin", http.StatusSeeOther)
	})
	return s.handler(mux)
}

// signIn starts a session, or says why not. A visitor who is not signed in learns nothing of the cluster.
func (s *server) signIn(w http.ResponseWriter, r *http.Request) (status int, problem string) {
	token := strings.TrimPrefix(strings.TrimSpace(r.PostFormValue("token")), "Bearer ")
	if token == "" || len(token) > maxToken || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return http.StatusBadRequest, "That is not a token. Paste one line without spaces, of at most 7000 characters."
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTime)
	defer cancel()
	user, err := s.authenticate(ctx, token)
	if err == nil {
		err = seal(s.cookies, w, r, "session", session{User: user, Token: token}, sessionTime)
	}
	switch {
	case errors.Is(err, errNobody):
		return http.StatusUnauthorized, "The API server does not accept this token. It may have expired, or belong to another cluster."
	case err != nil:
		s.Log.Error("cannot sign a visitor in", "error", err)
		return http.StatusServiceUnavailable, "The token could not be checked. Try again in a moment; the server's log has the cause."
	}
	s.Log.Info("signed in", "user", user)
	return http.StatusOK, ""
}

func (s *server) authenticate(ctx context.Context, token string) (string, error) {
	bare, err := connectWith(s.REST, "")
	if err != nil {
		return "", err
	}
	if user, err := whoIs(ctx, bare); err == nil {
		return "", errors.New("a request without credentials counts as " + user + ", as it does through kubectl proxy; connect to the API server itself")
	} else if !errors.Is(err, errNobody) {
		return "", err
	}
	c, err := connectWith(s.REST, token)
	if err != nil {
		return "", err
	}
	return whoIs(ctx, c)
}

// ownPath returns target if it is one of these pages, and otherwise the first page.
func ownPath(target string) string {
	u, err := url.Parse(target)
	if err != nil || !strings.HasPrefix(target, "/n/") || strings.Contains(u.Path, "..") || strings.Contains(u.Path, `\`) {
		return "/"
	}
	return u.RequestURI()
}
