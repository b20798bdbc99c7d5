package drive

// Status is the output of `plumbline status -o json`. It is declared apart
// from the product's types, so that a change to the contract fails a test.
type Status struct {
	Repos   []RepoStatus   `json:"repos"`
	Bundles []BundleStatus `json:"bundles"`
}

// RepoStatus tells which commit of a repository was handled last, and with what error.
type RepoStatus struct {
	Name   string `json:"name"`
	Commit string `json:"commit"`
	Error  string `json:"error"`
}

// BundleStatus is the verdict on one bundle on one cluster.
type BundleStatus struct {
	Repo     string     `json:"repo"`
	Name     string     `json:"name"`
	Cluster  string     `json:"cluster"`
	Commit   string     `json:"commit"`
	State    string     `json:"state"`
	Message  string     `json:"message"`
	Modified []Modified `json:"modifiedStatus"`
}

// Modified is one object that has drifted.
type Modified struct {
	APIVersion string  `json:"apiVersion"`
	Kind       string  `json:"kind"`
	Namespace  string  `json:"namespace"`
	Name       string  `json:"name"`
	Missing    bool    `json:"missing"`
	Delete     bool    `json:"delete"`
	Patch      string  `json:"patch"`
	Fields     []Field `json:"fields"`
}

// Field is one drifted field and who wrote it.
type Field struct {
	Path    string `json:"path"`
	Live    any    `json:"live"`
	Desired any    `json:"desired"`
	Writer  string `json:"writer"`
}

// At reports whether the first repository was last handled at this commit.
func (s Status) At(commit string) bool { return len(s.Repos) > 0 && s.Repos[0].Commit == commit }

// Bundle returns the bundle of that name, or the zero value.
func (s Status) Bundle(name string) BundleStatus {
	for _, bundle := range s.Bundles {
		if bundle.Name == name {
			return bundle
		}
	}
	return BundleStatus{}
}

// InSync reports whether the bundle is applied and has no drift, ready or not.
func (b BundleStatus) InSync() bool {
	return len(b.Modified) == 0 && (b.State == "Ready" || b.State == "NotReady")
}
