package zrelink

import "github.com/zrelink/zrelink/internal/pipeline"

const reportFormat = 1

// Report says what [Optimize] or [Link] did. Sizes are in bytes. Its JSON form is
// described in docs/usage.md.
type Report struct {
	// FormatVersion rises only when a field of the JSON form goes or changes its meaning.
	FormatVersion int    `json:"format_version"`
	Level         Level  `json:"level"`
	Totals        Totals `json:"totals"`
	// Objects has the input, each member of an archive, or each object of a link, in order.
	Objects []ObjectReport `json:"objects"`
}

// Totals sums a report over its objects.
type Totals struct {
	CodeBefore int64 `json:"code_before"`
	CodeAfter  int64 `json:"code_after"`
	// Functions counts those of the input, and so none of [TierShared].
	Functions int `json:"functions"`
	// Rewritten counts the functions that are neither unchanged nor held.
	Rewritten int `json:"rewritten"`
	// Held and HeldBytes are the number and the size of the functions of [TierHeld].
	Held      int   `json:"held"`
	HeldBytes int64 `json:"held_bytes"`
	// ProvedBytes is the input size of the rewritten functions that were checked, and
	// FallenBackBytes that of the functions whose smallest version failed the check.
	ProvedBytes     int64 `json:"proved_bytes"`
	FallenBackBytes int64 `json:"fallen_back_bytes"`
	Warnings        int   `json:"warnings"`
}

// ObjectReport is the part of a report about one object.
type ObjectReport struct {
	// Name is [Options.Name] or a path of the link, with a member's name in parentheses.
	Name string `json:"name"`
	// PassedThrough, if set, says why the object was copied as it was.
	PassedThrough string `json:"passed_through,omitempty"`
	// CodeBefore and CodeAfter are the sizes of all executable sections.
	CodeBefore int64            `json:"code_before"`
	CodeAfter  int64            `json:"code_after"`
	Functions  []FunctionReport `json:"functions,omitempty"`
	Warnings   []string         `json:"warnings,omitempty"`
}

// FunctionReport is the part of a report about one function.
type FunctionReport struct {
	Name    string `json:"name"`
	Section string `json:"section"`
	// Before and After are its sizes.
	Before int64 `json:"before"`
	After  int64 `json:"after"`
	Tier   Tier  `json:"tier"`
	// Reason, from a fixed list, and Detail, in free text, say why Tier is not
	// [TierFull].
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Saved is the bytes saved by each pass, under [Options.MeasurePasses].
	Saved map[string]int64 `json:"saved,omitempty"`
	// Proved says that the new code was shown to do what the old did. FellBack says
	// why a smaller version was given up, if one was.
	Proved   bool   `json:"proved,omitempty"`
	FellBack string `json:"fell_back,omitempty"`
}

// Tier is how much of a function was rewritten.
type Tier string

// Tiers.
const (
	// TierFull has new registers and a new frame.
	TierFull Tier = "full"
	// TierPinnedFrame has new registers, and the escaped part of its frame as it was.
	TierPinnedFrame Tier = "pinned-frame"
	// TierLayout keeps its registers and frame.
	TierLayout Tier = "layout"
	// TierUnchanged was lifted, but nothing smaller was found.
	TierUnchanged Tier = "unchanged"
	// TierHeld keeps its bytes.
	TierHeld Tier = "held"
	// TierRemoved is no longer needed: it was unused, inlined, or the same as another.
	TierRemoved Tier = "removed"
	// TierShared is new code that other functions have in common.
	TierShared Tier = "shared"
)

func (r *ObjectReport) record(result pipeline.Result) {
	r.Warnings = result.Warnings
	for _, f := range result.Functions {
		var saved map[string]int64
		if len(f.Saved) > 0 {
			saved = map[string]int64{}
		}
		for pass, bytes := range f.Saved {
			saved[pass] = int64(bytes)
		}
		r.Functions = append(r.Functions, FunctionReport{
			Name: f.Name, Section: f.Section, Before: int64(f.Before), After: int64(f.After),
			Tier: Tier(f.Tier), Reason: f.Reason, Detail: f.Detail, Saved: saved,
			Proved: f.Proved, FellBack: f.Unproved,
		})
	}
}

func newReport(level Level, objects []ObjectReport) *Report {
	var sum Totals
	for _, o := range objects {
		sum.CodeBefore += o.CodeBefore
		sum.CodeAfter += o.CodeAfter
		sum.Warnings += len(o.Warnings)
		for _, f := range o.Functions {
			if f.Tier == TierShared {
				continue
			}
			sum.Functions++
			if f.Proved {
				sum.ProvedBytes += f.Before
			}
			if f.FellBack != "" {
				sum.FallenBackBytes += f.Before
			}
			if f.Tier == TierHeld {
				sum.Held++
				sum.HeldBytes += f.Before
			} else if f.Tier != TierUnchanged {
				sum.Rewritten++
			}
		}
	}
	return &Report{FormatVersion: reportFormat, Level: level, Totals: sum, Objects: objects}
}
