package status

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// The bounds of a status, in entries and in bytes.
const (
	maxObjects  = 10
	maxWarnings = 20
	maxMessages = 4
	maxValue    = 256
	maxLine     = 1024
	maxPatch    = 2048
	maxMessage  = 4096
)

// bound cuts a list short, and reports whether it had to.
func bound[T any](list *[]T, limit int) bool {
	if len(*list) <= limit {
		return false
	}
	*list = (*list)[:limit]
	return true
}

func cut(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

func cutMiddle(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit/2] + "…" + text[len(text)-limit/2:]
	}
	return text
}

func join(parts ...string) string {
	return cut(strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), "; "), maxMessage)
}

func choose(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

func condition(name string, holds bool, reason, message string) metav1.Condition {
	value := metav1.ConditionFalse
	if holds {
		value = metav1.ConditionTrue
	}
	return metav1.Condition{Type: name, Status: value, Reason: reason, Message: cut(message, maxMessage)}
}

func nonReadyMessage(list []api.NonReadyStatus) string {
	bound(&list, maxMessages)
	var parts []string
	for _, n := range list {
		tag := choose(n.Summary.Transitioning, "progressing", "error")
		if n.Summary.Transitioning && n.Summary.Error {
			tag = "progressing,error"
		}
		parts = append(parts, idOf(n.ObjectReference).FleetString()+" ["+tag+"] "+strings.Join(n.Summary.Message, ", "))
	}
	return join(parts...)
}
