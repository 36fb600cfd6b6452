package zrelink_test

import (
	"os"
	"testing"

	"github.com/zrelink/zrelink"
)

func BenchmarkOptimize(b *testing.B) {
	input, err := os.ReadFile("testdata/sample/sample.o")
	if err != nil {
		b.Fatal(err)
	}
	for _, level := range []zrelink.Level{zrelink.O0, zrelink.O1, zrelink.O2, zrelink.Om1} {
		b.Run(string(level), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				// One job keeps the figures comparable between machines.
				if _, _, err := zrelink.Optimize(input, zrelink.Options{Level: level, Jobs: 1}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
