package arm32

import (
	"fmt"

	"github.com/zrelink/zrelink/internal/buildattr"
	"github.com/zrelink/zrelink/internal/elfext"
	"github.com/zrelink/zrelink/internal/object"
)

// The "aeabi" attributes that matter here.
const (
	tagCPURawName        buildattr.Tag = 4
	tagCPUName           buildattr.Tag = 5
	tagCPUArch           buildattr.Tag = 6
	tagCPUArchProfile    buildattr.Tag = 7
	tagThumbISAUse       buildattr.Tag = 9
	tagFPArch            buildattr.Tag = 10
	tagAdvancedSIMDArch  buildattr.Tag = 12
	tagR9Use             buildattr.Tag = 14
	tagWcharSize         buildattr.Tag = 18
	tagEnumSize          buildattr.Tag = 26
	tagVFPArgs           buildattr.Tag = 28
	tagOptimizationGoals buildattr.Tag = 30
	tagDivUse            buildattr.Tag = 44
	tagDSPExtension      buildattr.Tag = 46
	tagMVEArch           buildattr.Tag = 48
)

// Values of Tag_CPU_arch. They are in order of publication, not of ability.
const (
	archPreV4      = 0
	archV4         = 1
	archV4T        = 2
	archV5T        = 3
	archV5TE       = 4
	archV5TEJ      = 5
	archV6         = 6
	archV6KZ       = 7
	archV6T2       = 8
	archV6K        = 9
	archV7         = 10
	archV6M        = 11
	archV6SM       = 12
	archV7EM       = 13
	archV8MBase    = 16
	archV8MMain    = 17
	archV8dot1Main = 21
)

// Values of other attributes.
const (
	divForbidden  = 1 // Tag_DIV_use; 0 leaves it to the architecture
	divExtension  = 2
	fpArchV8      = 7 // Tag_FP_arch, and above
	goalSize      = 3 // Tag_ABI_optimization_goals
	goalLeastSize = 4
	vfpArgsInRegs = 1 // Tag_ABI_VFP_args
)

// readAttributes returns no values if the file has no attributes.
func readAttributes(f *object.File) (buildattr.Values, error) {
	isString := func(tag buildattr.Tag) bool {
		return tag == tagCPURawName || tag == tagCPUName || tag > 32 && tag%2 == 1
	}
	for _, s := range f.Sections {
		if s.Type == elfext.ARMAttributes {
			values, err := buildattr.Parse(s.Data, f.Order, "aeabi", isString)
			if err != nil {
				return nil, fmt.Errorf("section %q: %w", s.Name, err)
			}
			return values, nil
		}
	}
	return nil, nil
}
