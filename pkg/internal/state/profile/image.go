package profile

// Image is one that every node is to have before the addons start. It is
// an archive, a folder to build, or else a name to find as `image load` does.
type Image struct {
	// Name is empty for an archive, which names its images itself.
	Name string `json:",omitempty"`
	// Archive and Build are absolute paths.
	Archive string `json:",omitempty"`
	Build   string `json:",omitempty"`
	// Dockerfile, which is an absolute path, Target and Args are for a build. Each of Args is KEY=VALUE, or the name of a variable.
	Dockerfile string   `json:",omitempty"`
	Target     string   `json:",omitempty"`
	Args       []string `json:",omitempty"`
}

// String is how the user knows the image.
func (i Image) String() string { return i.Name + i.Archive }
