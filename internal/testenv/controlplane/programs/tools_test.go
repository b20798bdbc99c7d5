package programs

import (
	"os"
	"path/filepath"
	"testing"
)

// An older sshd has no option that prints its version. A program without its libraries ends with 127.
func TestAToolOnlyHasToStart(t *testing.T) {
	for status, usable := range map[string]bool{"0": true, "1": true, "127": false} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "sshd"), []byte("#!/bin/sh\nexit "+status+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		if _, err := SSHD.find(t.Context(), []string{dir}); (err == nil) != usable {
			t.Errorf("status %s: got %v", status, err)
		}
	}
}
