package e2e

import (
	"log"
	"os"
	"testing"
)

// TestMain has the IR checked after every pass.
func TestMain(m *testing.M) {
	if err := os.Setenv("ZRELINK_CHECK_IR", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
