// Package linkage is what a whole link shows that no single object does: how names
// resolve, who else may use them, and where sections go.
//
// An object on its own has no View. The inputs of a link and a linked image each
// get one, and then take the same way through the pipeline.
package linkage

import "github.com/zrelink/zrelink/internal/object"

// View describes a set of objects that are linked together.
type View struct {
	// Bound maps a symbol that is not local, defined or not, to the definition among
	// the objects that references through it are sure to reach. It is absent if that
	// is unknown, as for a script's symbol or one that the loader may replace.
	Bound map[*object.Symbol]*object.Symbol
	// Open holds the definitions that something other than the objects' relocations
	// may use: entry points, symbols of scripts and options, dynamic exports, and
	// names that an input which is not rewritten refers to. Some may be local.
	Open map[*object.Symbol]bool
	// Output names the output section of each section that is in the link. A section
	// that the linker discards is absent. Where a script's symbols divide an output
	// section, each later stretch has a name of its own, such as ".text#2".
	Output map[*object.Section]string
	// Kept holds the sections of which every byte is needed, whatever refers to it.
	// Unwind tables are never among them: they live and die with their functions.
	Kept map[*object.Section]bool
	// Assembly says of some sections whether no compiler is known to have made them, whatever
	// their object says. A linked image, which is one object, has both kinds.
	Assembly map[*object.Section]bool
	// Fixed holds the sections of code whose bytes must stay as they are, and says why.
	Fixed map[*object.Section]string
	// Static says that the program runs at fixed addresses with no dynamic loader.
	Static bool
}
