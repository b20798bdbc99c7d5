package simulation

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// waiver is compiled into the gate for this test alone. It makes the proof that WAIVED names always hold.
// An object that is terminating stays so, because deleting it again and again would hide any other harm.
const waiver = `package gate

import "os"

func waivable(name string, proof func(Request) Verdict) func(Request) Verdict {
	return func(r Request) Verdict {
		if v := proof(r); name != os.Getenv("WAIVED") || v.Outcome == Terminating {
			return v
		}
		return proven
	}
}
`

func TestEachProofIsMissedWhenItIsRemoved(t *testing.T) {
	if os.Getenv("PLUMBLINE_TEST_PROOFS") == "" {
		t.Skip("it compiles the agent's core once more; make test-proofs runs it")
	}
	program := buildWithWaiver(t)
	for proof, broken := range map[string]property{"ours": foreignLost, "unwanted": wantedLost, "harmless": dataLost, "inOrder": outOfOrder} {
		t.Run(proof, func(t *testing.T) {
			run := exec.CommandContext(t.Context(), program, "-test.run=^TestSimulation$")
			run.Env = []string{"WAIVED=" + proof, "PLUMBLINE_TEST_STEPS=1000000", "PLUMBLINE_TEST_PROPERTY=" + string(broken)}
			output, err := run.CombinedOutput()
			if err == nil || !strings.Contains(string(output), string(broken)) || !strings.Contains(string(output), "STORY=") {
				t.Fatalf("without the proof, the simulation does not find that %s:\n%s", broken, output)
			}
			t.Logf("without the proof:\n%s", output)
		})
	}
}

// buildWithWaiver builds this package's tests with an overlay, which leaves the gate's files as they are.
func buildWithWaiver(t *testing.T) (program string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	gate, err := filepath.Abs("../gate")
	must(err)
	source, err := os.ReadFile(filepath.Join(gate, "gate.go"))
	must(err)
	_, list, found := strings.Cut(string(source), "[]func(Request) Verdict{")
	if !found {
		t.Fatal("gate.go no longer has a list of its proofs")
	}
	proofs, _, _ := strings.Cut(list, "}")
	var wrapped []string
	for proof := range strings.SplitSeq(proofs, ", ") {
		wrapped = append(wrapped, fmt.Sprintf("waivable(%q, %[1]s)", proof))
	}
	dir, replace := t.TempDir(), map[string]string{}
	for name, text := range map[string]string{"gate.go": strings.Replace(string(source), proofs, strings.Join(wrapped, ", "), 1), "waiver.go": waiver} {
		replace[filepath.Join(gate, name)] = filepath.Join(dir, name)
		must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	must(err)
	must(os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	program = filepath.Join(dir, "simulation.test")
	if output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", filepath.Join(dir, "overlay.json"), "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return program
}
