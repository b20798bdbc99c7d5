package repofs

// A Filter gives the content that a file is read as.
type Filter func(name string, data []byte) ([]byte, error)

// Through returns a view of the same tree whose ReadFile passes each file through a filter.
// Digest still describes the file as it is stored.
func (f *FS) Through(filter Filter) *FS {
	view := f.Copy()
	view.filter = filter
	return view
}

// ReadFile returns a file's content.
func (f *FS) ReadFile(name string) ([]byte, error) {
	data, err := f.stored(name)
	if err != nil || f.filter == nil {
		return data, err
	}
	return f.filter(name, data)
}
