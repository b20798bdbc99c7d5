package proxy

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Call is a request that waits for a test's decision. The client gets the last answer that was
// chosen, once the deciding function has returned.
type Call struct {
	Request
	// HTTP is the request as it came, for its headers and query.
	HTTP *http.Request

	proxy  *Proxy
	writer http.ResponseWriter
	answer *httptest.ResponseRecorder
	cut    bool
}

// Forward sends the request to the server and waits for the whole answer, even if the client goes
// away. It returns the status code, or 0 if the server gave none. Hang, Cut or Refuse may follow,
// so that the client never learns what was done. It is not for watches.
func (c *Call) Forward() int {
	if c.Watch() {
		panic("proxy: a watch has no whole answer to wait for")
	}
	upstream := *c.proxy.upstream
	upstream.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { c.cut = true }
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c.answer, c.cut = httptest.NewRecorder(), false
	upstream.ServeHTTP(c.answer, c.HTTP.WithContext(ctx))
	if c.cut {
		return 0
	}
	return c.answer.Code
}

// Refuse answers with a Status, as the API server does. A 429 asks for a retry after one second.
func (c *Call) Refuse(code int, message string) {
	status := failure(code, message)
	c.answer, c.cut = httptest.NewRecorder(), false
	c.answer.Header().Set("Content-Type", "application/json")
	if code == http.StatusTooManyRequests {
		c.answer.Header().Set("Retry-After", "1")
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
	}
	c.answer.WriteHeader(code)
	_ = json.NewEncoder(c.answer).Encode(status) // a recorder takes anything
}

// Hang waits until release is closed; nil is never closed. If the client gives up or the test ends
// first, the call is cut and Hang returns false.
func (c *Call) Hang(release <-chan struct{}) (released bool) {
	select {
	case <-release:
		return true
	case <-c.HTTP.Context().Done():
	case <-c.proxy.closing:
	}
	c.Cut()
	return false
}

// Cut resets the client's stream without an answer. The server sees the request only if it was forwarded.
func (c *Call) Cut() { c.cut = true }

func (c *Call) finish() {
	switch {
	case c.cut:
		panic(http.ErrAbortHandler)
	case c.answer != nil:
		maps.Copy(c.writer.Header(), c.answer.Header())
		c.writer.WriteHeader(c.answer.Code)
		_, _ = c.answer.Body.WriteTo(c.writer) // the client may be gone
	case c.Watch():
		c.proxy.stream(c)
	default:
		c.proxy.upstream.ServeHTTP(c.writer, c.HTTP)
	}
}

var reasons = map[int]metav1.StatusReason{
	http.StatusBadRequest:          metav1.StatusReasonBadRequest,
	http.StatusUnauthorized:        metav1.StatusReasonUnauthorized,
	http.StatusForbidden:           metav1.StatusReasonForbidden,
	http.StatusNotFound:            metav1.StatusReasonNotFound,
	http.StatusConflict:            metav1.StatusReasonConflict,
	http.StatusGone:                metav1.StatusReasonExpired,
	http.StatusUnprocessableEntity: metav1.StatusReasonInvalid,
	http.StatusTooManyRequests:     metav1.StatusReasonTooManyRequests,
	http.StatusInternalServerError: metav1.StatusReasonInternalError,
	http.StatusServiceUnavailable:  metav1.StatusReasonServiceUnavailable,
	http.StatusGatewayTimeout:      metav1.StatusReasonTimeout,
}

func failure(code int, message string) metav1.Status {
	return metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reasons[code], Message: message,
	}
}
