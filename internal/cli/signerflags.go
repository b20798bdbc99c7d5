package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/gitsource/signature"
)

// signerFlags say whose signatures the repository of `agent --repo` requires.
type signerFlags struct {
	paths []string
	mode  string
}

func (s *signerFlags) addFlags(f *pflag.FlagSet) {
	f.StringArrayVar(&s.paths, "verify-keys", nil, "file or folder of SSH or PGP public keys, one of which must have signed what is deployed; repeatable")
	f.StringVar(&s.mode, "verify-mode", "", "what must be signed: Commit, Tag or TagAndCommit (default: Commit)")
}

// verification returns nil if no signature is required. It reads the keys, so that a slip shows at once.
func (s *signerFlags) verification(revision string) (*api.Verification, error) {
	if len(s.paths) == 0 {
		if s.mode != "" {
			return nil, errors.New("--verify-mode needs --verify-keys")
		}
		return nil, nil
	}
	modes := []api.VerificationMode{"", api.VerifyCommit, api.VerifyTag, api.VerifyTagAndCommit}
	i := slices.IndexFunc(modes, func(mode api.VerificationMode) bool { return strings.EqualFold(string(mode), s.mode) })
	if i < 0 {
		return nil, fmt.Errorf("--verify-mode: %q is not Commit, Tag or TagAndCommit", s.mode)
	}
	mode := modes[i]
	if revision == "" && (mode == api.VerifyTag || mode == api.VerifyTagAndCommit) {
		return nil, fmt.Errorf("--verify-mode %s needs a tag in --revision", mode)
	}
	files, err := s.read()
	if err != nil {
		return nil, err
	}
	if _, err := signature.ParseKeys(files); err != nil {
		return nil, fmt.Errorf("--verify-keys: %w", err)
	}
	return &api.Verification{Mode: mode}, nil
}

func (s *signerFlags) read() (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, path := range s.paths {
		names, err := visibleFiles(path)
		for _, name := range names {
			if files[name], err = os.ReadFile(name); err != nil {
				break
			}
		}
		if err != nil {
			return nil, fmt.Errorf("--verify-keys: %w", err)
		}
	}
	return files, nil
}

// visibleFiles returns a file, or the entries of a folder. Those that start with a dot are left out: a mounted Secret has some.
func visibleFiles(path string) (names []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, filepath.Join(path, entry.Name()))
		}
	}
	return names, err
}
