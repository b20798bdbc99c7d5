package gitsource

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// decodeFolder returns a tree object's entries, sorted by name. It refuses
// names that would make a path mean two things.
//
// It stands in for go-git's decoder to save memory. For the largest folder
// that the limits allow, it allocates 200 MB, and go-git 630 MB
// (BenchmarkDecodeFolder).
func decodeFolder(content []byte) ([]object.TreeEntry, error) {
	const shortestEntry = len("40000 a\x00") + len(plumbing.ZeroHash)
	entries := make([]object.TreeEntry, 0, len(content)/shortestEntry)
	for rest := string(content); rest != ""; rest = rest[len(plumbing.ZeroHash):] {
		var head string
		head, rest, _ = strings.Cut(rest, "\x00")
		octal, name, _ := strings.Cut(head, " ")
		mode, err := strconv.ParseUint(octal, 8, 32)
		if err != nil || len(rest) < len(plumbing.ZeroHash) {
			return nil, errors.New("an entry is malformed")
		}
		entry := object.TreeEntry{Name: name, Mode: modeOf(mode)}
		copy(entry.Hash[:], rest)
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) })
	for i, entry := range entries {
		name := entry.Name
		if name == "" || name == "." || name == ".." || strings.Contains(name, "/") || i > 0 && name == entries[i-1].Name {
			return nil, fmt.Errorf("the name %q is invalid or repeated", name)
		}
	}
	return entries, nil
}

// modeOf reads the odd modes of old repositories as git does.
func modeOf(bits uint64) filemode.FileMode {
	switch kind := filemode.FileMode(bits & 0o170000); {
	case kind == filemode.Dir, kind == filemode.Symlink:
		return kind
	case kind != 0o100000:
		return filemode.Submodule
	case bits&0o111 != 0:
		return filemode.Executable
	}
	return filemode.Regular
}
