package budget

import "testing"

func TestSizesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]int64{
		"65536": 65536, "64K": 65536, "64k": 65536, "64KiB": 65536, "64 kB": 65536, "0x10000": 65536, "0X1B": 27, "0x40K": 65536,
		"65,536": 65536, "65_536": 65536, "1.5M": 3 << 19, ".5K": 512, "100 bytes": 100, "100B": 100, "010": 10, "0": 0, "+1K": 1024,
		"2%": 20, "0.7 %": 7, "-1%": -10, "-16": -16,
	} {
		limit := Limit{Relative: true}
		if err := limit.Set(text); err != nil || limit.Bytes(1000) != want {
			t.Errorf("%q is %d, %v; want %d", text, limit.Bytes(1000), err, want)
		}
	}
	for _, text := range []string{"", "K", "1,5K", "65.536", "64KK", "64Q", "0x", "1e3", "NaN", "2%", "-1", "99999999999G"} {
		if limit := new(Limit); limit.Set(text) == nil {
			t.Errorf("%q is taken as %d", text, limit.Bytes(1000))
		}
	}
}
