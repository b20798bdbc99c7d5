package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Tool is a program that some tests run beside the product. Any version will do.
type Tool struct {
	name string
	// debian lists the program's package, then those of the libraries that a small system lacks.
	debian []string

	mu   sync.Mutex
	path string
}

// The tools that tests use.
var (
	SSHD      = &Tool{name: "sshd", debian: []string{"openssh-server", "libwrap0", "libnss-wrapper"}}
	SSHKeygen = &Tool{name: "ssh-keygen", debian: []string{"openssh-client"}}
	Registry  = &Tool{name: "docker-registry", debian: []string{"docker-registry"}}
)

// Path returns the program's absolute path. One that is not installed is unpacked into the cache folder,
// from the system's Debian packages. That needs no root, and starts no service.
func (t *Tool) Path(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.path != "" {
		return t.path, nil
	}
	var failures []error
	for _, source := range []source{{"path", fromSystem}, {"debian", t.fromDebian}} {
		dirs, err := source.dirs(ctx, recipe{})
		if err == nil {
			if t.path, err = t.find(ctx, dirs); err == nil {
				return t.path, nil
			}
		}
		failures = append(failures, fmt.Errorf("%s: %w", source.name, err))
	}
	return "", fmt.Errorf("cannot get %s; put it on PATH, for example from Debian's %s:\n%w", t.name, t.debian[0], errors.Join(failures...))
}

func (t *Tool) find(ctx context.Context, dirs []string) (string, error) {
	reason := fmt.Errorf("%s is missing", t.name)
	for _, dir := range dirs {
		path, err := exec.LookPath(filepath.Join(dir, t.name))
		if err != nil || !filepath.IsAbs(path) {
			continue
		}
		// Not every release knows the option, so it is enough that the program starts. From 126 on, a status means that it did not.
		_, reason = output(ctx, "", path, "--version")
		if exit, ok := errors.AsType[*exec.ExitError](reason); reason == nil || ok && exit.Exited() && exit.ExitCode() < 126 {
			return path, nil
		}
	}
	return "", reason
}

// fromSystem adds the folder of servers, which only root has on PATH.
func fromSystem(context.Context, recipe) ([]string, error) {
	return append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin"), nil
}

// launcher runs the unpacked program of its own name with the unpacked libraries. Unpacking
// creates no accounts, so a caller may give a list of them in NSS_WRAPPER_PASSWD.
const launcher = `#!/bin/sh
root=${0%/bin/*}
for dir in "$root"/usr/lib/*-linux-*; do LD_LIBRARY_PATH=$dir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}; done
export LD_LIBRARY_PATH
[ -n "$NSS_WRAPPER_PASSWD" ] && export LD_PRELOAD=libnss_wrapper.so
[ -x "$root/usr/sbin/${0##*/}" ] && exec "$root/usr/sbin/${0##*/}" "$@"
exec "$root/usr/bin/${0##*/}" "$@"
`

func (t *Tool) fromDebian(ctx context.Context, _ recipe) ([]string, error) {
	dir, err := Cached(ctx, t.name+"-debian", strings.Join(t.debian, " ")+launcher, func(dir string) error {
		if _, err := exec.LookPath("apt-get"); err != nil {
			return errors.New("apt-get is not on PATH")
		}
		fmt.Fprintf(os.Stderr, "Unpacking %s from the system's packages, once.\n", t.debian[0])
		downloads := filepath.Join(dir, "downloads")
		if err := errors.Join(os.MkdirAll(filepath.Join(downloads, "lists", "partial"), 0o755), os.Mkdir(filepath.Join(dir, "bin"), 0o755)); err != nil {
			return err
		}
		if err := downloadPackages(ctx, downloads, t.debian); err != nil {
			return err
		}
		archives, err := filepath.Glob(filepath.Join(downloads, "*.deb"))
		if err != nil {
			return err
		}
		for _, archive := range archives {
			if _, err := output(ctx, "", "dpkg-deb", "--extract", archive, dir); err != nil {
				return err
			}
		}
		return errors.Join(os.RemoveAll(downloads), os.WriteFile(filepath.Join(dir, "bin", t.name), []byte(launcher), 0o755))
	})
	return []string{filepath.Join(dir, "bin")}, err
}

// downloadPackages fetches package lists of its own if the system's are missing or stale, as only root can renew those.
func downloadPackages(ctx context.Context, dir string, packages []string) error {
	download := append([]string{"download", "-qq"}, packages...)
	if _, err := output(ctx, dir, "apt-get", download...); err == nil {
		return nil
	}
	own := []string{"-o", "Dir::State::Lists=" + filepath.Join(dir, "lists"), "-o", "Dir::Cache=" + dir}
	if _, err := output(ctx, dir, "apt-get", append([]string{"update", "-qq"}, own...)...); err != nil {
		return err
	}
	_, err := output(ctx, dir, "apt-get", append(download, own...)...)
	return err
}
