package doctor

import (
	"path/filepath"

	"github.com/docker/go-units"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

// Disk checks the room in a folder, or where it would be made.
func Disk(dir string) Finding {
	for {
		free, err := freeBytes(dir)
		if err == nil {
			return judgeDisk(dir, free)
		}
		if dir == filepath.Dir(dir) {
			return FromError("disk", Warning, fault.LocalFile.Wrap(err, "cannot read %s", dir))
		}
		dir = filepath.Dir(dir)
	}
}

func judgeDisk(dir string, free uint64) Finding {
	const least, comfortable = 1 << 30, 5 << 30
	finding := fine("disk", i18n.T("%s free in %s", units.BytesSize(float64(free)), dir))
	if free < comfortable {
		finding.Level, finding.Fix = Warning, i18n.M("Free some space there. The container engine's unused images often take the most.")
	}
	if free < least {
		finding.Level = Blocking
	}
	return finding
}
