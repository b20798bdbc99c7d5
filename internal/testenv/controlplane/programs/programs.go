// Package programs finds the Kubernetes programs that the tests and the demo
// run. It takes them from PATH, else from conda-forge, else it builds them from
// Go modules. What it installs is kept in the user's cache folder, and any
// number of processes may ask at once.
package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"
)

// Program is an executable that answered when asked for its version.
type Program struct {
	Path    string
	Version *version.Version
}

// Set holds the programs of one control plane, in versions that work together.
type Set struct {
	Etcd, APIServer, ControllerManager, Kubectl Program
}

// Kubernetes returns the programs of a control plane, and installs them first
// if it must. Progress goes to standard error.
func Kubernetes(ctx context.Context) (Set, error) { return kubernetes.get(ctx) }

// Helm returns Helm 4, and installs it first if it must.
func Helm(ctx context.Context) (Program, error) { return helm.get(ctx) }

var (
	kubernetes = &finder[Set]{pick: pickKubernetes, recipe: recipe{
		name:  "kubernetes",
		conda: []string{"kubernetes-server=1.34", "kubernetes-client=1.34", "etcd"},
		packages: map[string]string{
			"etcd":                    "go.etcd.io/etcd/server/v3",
			"kube-apiserver":          "k8s.io/kubernetes/cmd/kube-apiserver",
			"kube-controller-manager": "k8s.io/kubernetes/cmd/kube-controller-manager",
			"kubectl":                 "k8s.io/kubernetes/cmd/kubectl",
		},
	}}
	helm = &finder[Program]{pick: pickHelm, recipe: recipe{
		name:     "helm",
		conda:    []string{"kubernetes-helm=4"},
		packages: map[string]string{"helm": "helm.sh/helm/v4/cmd/helm"},
	}}
)

// finder remembers the first usable answer for the life of the process.
type finder[T any] struct {
	recipe recipe
	pick   func(ctx context.Context, dirs []string) (T, error)

	mu    sync.Mutex
	found *T
}

func (f *finder[T]) get(ctx context.Context) (T, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.found != nil {
		return *f.found, nil
	}
	var none T
	sources, err := chosenSources()
	if err != nil {
		return none, err
	}
	var failures []error
	for _, source := range sources {
		dirs, err := source.dirs(ctx, f.recipe)
		if err == nil {
			var found T
			if found, err = f.pick(ctx, dirs); err == nil {
				f.found = &found
				return found, nil
			}
		}
		if ctx.Err() != nil {
			return none, ctx.Err()
		}
		failures = append(failures, fmt.Errorf("%s: %w", source.name, err))
	}
	return none, fmt.Errorf("cannot get the %s programs; put them on PATH:\n%w", f.recipe.name, errors.Join(failures...))
}

func pickKubernetes(ctx context.Context, dirs []string) (Set, error) {
	var set Set
	var err error
	anyVersion := func(*version.Version) bool { return true }
	if set.APIServer, err = pick(ctx, dirs, anyVersion, "kube-apiserver", "--version"); err != nil {
		return Set{}, err
	}
	// Its neighbours come first: a kubectl earlier on PATH often belongs to a
	// cloud SDK, and is a wrapper or of another release.
	dirs = append([]string{filepath.Dir(set.APIServer.Path)}, dirs...)
	minor := set.APIServer.Version.Minor()
	sameRelease := func(v *version.Version) bool { return v.Minor() == minor }
	withinSkew := func(v *version.Version) bool { return v.Minor()+1 >= minor && v.Minor() <= minor+1 }
	if set.Etcd, err = pick(ctx, dirs, anyVersion, "etcd", "--version"); err != nil {
		return Set{}, err
	}
	if set.ControllerManager, err = pick(ctx, dirs, sameRelease, "kube-controller-manager", "--version"); err != nil {
		return Set{}, err
	}
	if set.Kubectl, err = pick(ctx, dirs, withinSkew, "kubectl", "version", "--client"); err != nil {
		return Set{}, err
	}
	return set, nil
}

func pickHelm(ctx context.Context, dirs []string) (Program, error) {
	return pick(ctx, dirs, func(v *version.Version) bool { return v.Major() == 4 }, "helm", "version", "--short")
}

var versionPattern = regexp.MustCompile(`\d+\.\d+(\.\d+)?`)

// pick returns the first program of that name in dirs whose version fits.
func pick(ctx context.Context, dirs []string, fits func(*version.Version) bool, name string, versionArgs ...string) (Program, error) {
	reason := fmt.Errorf("%s is missing", name)
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			continue
		}
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		cmd := exec.CommandContext(ctx, path, versionArgs...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull) // keeps wrappers away from the user's clusters
		out, err := cmd.Output()
		if err != nil {
			reason = fmt.Errorf("%s does not run: %w", path, err)
			continue
		}
		found, err := version.ParseGeneric(string(versionPattern.Find(out)))
		switch {
		case err != nil:
			reason = fmt.Errorf("%s does not print its version", path)
		case !fits(found):
			reason = fmt.Errorf("%s has the unsuitable version %s", path, found)
		default:
			return Program{Path: path, Version: found}, nil
		}
	}
	return Program{}, reason
}
