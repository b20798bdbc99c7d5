package record

import (
	"fmt"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Terms identifies the options that decide whether a render fails, and is undone. Records store it,
// and a difference tries the render again. So a new option may add to the text only when it is set.
func Terms(o bundle.Options) string {
	return object.Digest(fmt.Appendln(nil, o.Atomic, o.TimeoutSeconds, o.WaitForJobs, o.Force, o.ServiceAccount, o.IgnoreConditions))
}
