package bundle

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"

	"github.com/plumbline-gitops/plumbline/bundle/internal/helm"
	"github.com/plumbline-gitops/plumbline/bundle/internal/sandbox"
)

// valueTemplate is text with "${ }" actions, and the JSON of what they see.
type valueTemplate struct {
	Text    string
	Cluster []byte
	Draws   helm.Draws
}

type expansion struct {
	Text string
	// Unrepeatable means that another run may give other text.
	Unrepeatable bool
	Draws        helm.Draws
}

// expander runs a template.
type expander func(context.Context, sandbox.Limits, valueTemplate) (expansion, error)

func expandAfresh(ctx context.Context, limits sandbox.Limits, in valueTemplate) (expansion, error) {
	return expandValues.Run(ctx, limits, in, nil)
}

// expandDrawing counts what a template draws among the values of the render.
func (r *rendering) expandDrawing(ctx context.Context, limits sandbox.Limits, in valueTemplate) (expansion, error) {
	in.Draws = r.draws
	out, err := expandAfresh(ctx, limits, in)
	r.draws.Made = out.Draws.Made
	return out, err
}

// expansions remembers what one deployment's templates gave. Inputs needs them each time that a
// bundle is judged, which must not have to wait for a worker. A render must not use them, because
// it may draw new random values.
type expansions struct {
	mu     sync.Mutex
	byText map[string]expanded
}

type expanded struct {
	expansion
	err error
	at  time.Time
}

const (
	// failureStands is how long a template that failed is not run again. It may have met a busy machine.
	failureStands = time.Minute
	// maxRemembered bounds the output that stays in memory.
	maxRemembered = 1 << 20
)

func (e *expansions) of(ctx context.Context, limits sandbox.Limits, in valueTemplate) (expansion, error) {
	e.mu.Lock()
	known, found := e.byText[in.Text]
	e.mu.Unlock()
	if found && (known.err == nil || time.Since(known.at) < failureStands) {
		return known.expansion, known.err
	}
	out, err := expandAfresh(ctx, limits, in)
	if (err == nil || ctx.Err() == nil) && len(out.Text) <= maxRemembered {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.byText == nil {
			e.byText = map[string]expanded{}
		}
		e.byText[in.Text] = expanded{out, err, time.Now()}
	}
	return out, err
}

var expandValues = sandbox.Define("values", func(t valueTemplate, _ sandbox.Ask) (e expansion, err error) {
	var cluster map[string]any
	if err := json.Unmarshal(t.Cluster, &cluster); err != nil {
		return e, err
	}
	parse := func(funcs template.FuncMap) (*template.Template, error) {
		return template.New("values").Delims("${", "}").Option("missingkey=error").Funcs(funcs).Parse(t.Text)
	}
	all, repeatable := valueFuncs()
	parsed, err := parse(repeatable)
	if e.Unrepeatable = err != nil; e.Unrepeatable {
		if parsed, err = parse(all); err != nil {
			return e, err
		}
	}
	var out strings.Builder
	e.Draws = t.Draws
	err = parsed.Funcs(e.Draws.Funcs()).Execute(&out, cluster)
	e.Text = out.String()
	return e, err
})

// unrepeatableFunc matches the functions whose result differs from call to call.
var unrepeatableFunc = regexp.MustCompile(`^(rand|gen[A-Z]|(uuidv4|now|ago|shuffle|bcrypt|htpasswd|encryptAES|keys|values)$)`)

var valueFuncs = sync.OnceValues(func() (all, repeatable template.FuncMap) {
	all = sprig.TxtFuncMap()
	maps.Copy(all, helm.BoundedFuncs)
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(all, name)
	}
	repeatable = maps.Clone(all)
	maps.DeleteFunc(repeatable, func(name string, _ any) bool { return unrepeatableFunc.MatchString(name) })
	return all, repeatable
})
