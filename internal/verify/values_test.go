package verify

import "testing"

// What an earlier proof left behind would make the outcome depend on which ran before.
func TestClearedPairMapKeepsNothing(t *testing.T) {
	var m pairMap
	m.clear()
	m.put(7, 3)
	m.clear()
	if v, ok := m.get(7); v != 0 || ok {
		t.Errorf("it gives %d, %v", v, ok)
	}
}
