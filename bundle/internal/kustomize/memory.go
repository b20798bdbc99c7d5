package kustomize

import (
	"io/fs"
	"path"

	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// mount is where the repository appears to kustomize. Messages lose it again.
const mount = "/plumbline-repository"

// memory answers the calls that kustomize's loader makes. The embedded file system stays empty:
// it refuses names with spaces or accents.
type memory struct {
	filesys.FileSystem
	files map[string][]byte
	dirs  map[string]bool
}

// newMemory takes files by their paths in the repository.
func newMemory(files map[string][]byte) *memory {
	m := &memory{FileSystem: filesys.MakeFsInMemory(), files: map[string][]byte{}, dirs: map[string]bool{}}
	for name, data := range files {
		name = path.Join(mount, name)
		m.files[name] = data
		for dir := path.Dir(name); !m.dirs[dir]; dir = path.Dir(dir) {
			m.dirs[dir] = true
		}
	}
	return m
}

func (m *memory) IsDir(name string) bool { return m.dirs[path.Clean(name)] }

func (m *memory) Exists(name string) bool {
	_, _, err := m.CleanedAbs(name)
	return err == nil
}

func (m *memory) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = path.Clean(name)
	if m.dirs[name] {
		return filesys.ConfirmedDir(name), "", nil
	}
	_, err := m.ReadFile(name)
	return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), err
}

func (m *memory) ReadFile(name string) ([]byte, error) {
	data, found := m.files[path.Clean(name)]
	if !found {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return data, nil
}
