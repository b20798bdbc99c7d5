package limits

import (
	"github.com/spf13/pflag"

	"github.com/plumbline-gitops/plumbline/internal/gitsource"
)

// AddFlags adds a flag for each limit.
func (s *Set) AddFlags(flags *pflag.FlagSet) {
	flags.Int64Var(&s.Git.RepoBytes, "max-repo-size", gitsource.DefaultRepoBytes, "bytes of one download, and of one commit's files")
}
