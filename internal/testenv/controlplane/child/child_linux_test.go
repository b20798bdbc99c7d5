package child_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/child"
)

// TestMain lets the test binary play a parent whose child holds descriptor 3 open.
func TestMain(m *testing.M) {
	log := os.Getenv("CHILD_TEST_LOG")
	if log == "" {
		m.Run()
		return
	}
	cmd := exec.Command("sh", "-c", "echo started >&3; exec sleep 120")
	cmd.ExtraFiles = []*os.File{os.NewFile(3, "pipe")}
	process, err := child.Start(cmd, log)
	if err != nil {
		panic(err)
	}
	<-process.Done()
}

func TestChildDiesWithAKilledParent(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	reader, writer, err := os.Pipe()
	must(err)
	must(reader.SetReadDeadline(time.Now().Add(time.Minute)))
	parent := exec.CommandContext(t.Context(), os.Args[0])
	parent.Env = append(os.Environ(), "CHILD_TEST_LOG="+filepath.Join(t.TempDir(), "log"))
	parent.ExtraFiles = []*os.File{writer}
	must(parent.Start())
	must(writer.Close())
	_, err = bufio.NewReader(reader).ReadString('\n')
	must(err)

	must(parent.Process.Kill())
	_ = parent.Wait() // reports the kill
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("the child still holds the pipe: %v", err)
	}
}
