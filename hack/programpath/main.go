// Programpath installs the Kubernetes programs and Helm if they are missing,
// and prints their folders in the form of PATH. It also gets the tools that
// some tests need, and warns of those that it cannot get.
package main

import (
	"context"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

func main() {
	log.SetFlags(0)
	set, err := programs.Kubernetes(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	helm, err := programs.Helm(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, tool := range []*programs.Tool{programs.SSHD, programs.SSHKeygen, programs.Registry} {
		if _, err := tool.Path(context.Background()); err != nil {
			log.Printf("Some tests will fail: %v", err)
		}
	}
	var dirs []string
	for _, program := range []programs.Program{set.APIServer, set.ControllerManager, set.Etcd, set.Kubectl, helm} {
		if dir := filepath.Dir(program.Path); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	fmt.Println(strings.Join(dirs, string(filepath.ListSeparator)))
}
