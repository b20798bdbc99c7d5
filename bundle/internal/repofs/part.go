package repofs

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// State says what a part of a tree knows of a path.
type State string

// The states of a Node.
const (
	// Whole is a file with its bytes, a link with its target, or a folder with all its names.
	Whole State = ""
	// Named is known only by its name and type. A folder may have some of its entries.
	Named State = "named"
	// Absent is known not to exist.
	Absent State = "absent"
	// TooLarge is a file past the size limit. Data is its git blob id if that is known, a space and the error's text.
	TooLarge State = "too-large"
	// Unfetched is a folder whose content the tree did not have. Data is the error's text.
	Unfetched State = "unfetched"
)

// Node is one path in a part of a tree. No folder above it is a link.
type Node struct {
	Path string
	// Type is zero, fs.ModeDir or fs.ModeSymlink.
	Type  fs.FileMode
	State State
	Data  []byte
}

// Record returns a view of the same tree that notes all that is read through it, for Part.
func (f *FS) Record() *FS {
	view := &FS{reads: &reads{paths: map[string]aspect{}}}
	view.version.Store(f.version.Load())
	return view
}

// Part returns, sorted by path, just enough of the tree to answer again what a view from Record has been asked.
func (f *FS) Part() ([]Node, error) {
	f.reads.mu.Lock()
	asked := maps.Clone(f.reads.paths)
	f.reads.mu.Unlock()
	c := &cutter{files: f.Untracked(), nodes: map[string]*Node{".": {Path: ".", Type: fs.ModeDir, State: Named}}}
	for _, name := range slices.Sorted(maps.Keys(asked)) { // A folder is listed before its entries are looked for.
		if err := c.add(name, asked[name]); err != nil {
			return nil, err
		}
	}
	var part []Node
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		if n := c.nodes[name]; n.State != Absent || c.nodes[path.Dir(name)].State != Whole {
			part = append(part, *n)
		}
	}
	return part, nil
}

type cutter struct {
	files *FS
	nodes map[string]*Node
}

func (c *cutter) add(name string, a aspect) error {
	n, err := c.find(name)
	if n == nil || n.State != Named {
		return err
	}
	switch {
	case n.Type == fs.ModeSymlink && a&kind != 0:
		target, err := c.files.version.Load().readLink(n.Path)
		n.State, n.Data = Whole, []byte(target)
		return err
	case n.Type == fs.ModeDir && a&names != 0:
		entries, err := c.list(n)
		for _, entry := range entries {
			c.entry(n, entry)
		}
		if n.State == Named {
			n.State = Whole
		}
		return err
	case n.Type == 0 && a&content != 0:
		return c.read(n)
	}
	return nil
}

// find adds the nodes that lead to name. It returns nil if anything but a folder is on the way.
func (c *cutter) find(name string) (*Node, error) {
	n := c.nodes["."]
	for step := range strings.SplitSeq(name, "/") {
		if step == "." {
			continue
		}
		if n.Type != fs.ModeDir || step == "" || step == ".." {
			return nil, nil
		}
		entries, err := c.list(n)
		if err != nil || n.State == Unfetched {
			return nil, err
		}
		entry, found := entryOf(entries, step)
		if !found {
			absent := path.Join(n.Path, step)
			c.nodes[absent] = &Node{Path: absent, State: Absent}
			return nil, nil
		}
		n = c.entry(n, entry)
	}
	return n, nil
}

func (c *cutter) entry(dir *Node, entry fs.DirEntry) *Node {
	name := path.Join(dir.Path, entry.Name())
	if c.nodes[name] == nil {
		c.nodes[name] = &Node{Path: name, Type: entry.Type() & (fs.ModeDir | fs.ModeSymlink), State: Named}
	}
	return c.nodes[name]
}

func (c *cutter) list(dir *Node) ([]fs.DirEntry, error) {
	entries, err := c.files.version.Load().listing(dir.Path)
	if IsUnfetched(err) {
		dir.State, dir.Data = Unfetched, []byte(err.Error())
		return nil, nil
	}
	return entries, err
}

func (c *cutter) read(n *Node) (err error) {
	n.State = Whole
	n.Data, err = c.files.ReadFile(n.Path)
	if _, failed := errors.AsType[*readError](err); failed || err == nil {
		return err
	}
	id, _ := c.files.Digest(n.Path) // A tree that has to read the file for that has none.
	n.State, n.Data = TooLarge, []byte(id+" "+err.Error())
	return nil
}
