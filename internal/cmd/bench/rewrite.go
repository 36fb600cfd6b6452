package main

import (
	"log"
	"os"

	"github.com/zrelink/zrelink"
)

// rewrite runs zrelink, and returns the path of a new file of that name.
func (b *builder) rewrite(path, name string, l zrelink.Level) (string, zrelink.Totals, error) {
	input, err := os.ReadFile(path)
	if err != nil {
		return "", zrelink.Totals{}, err
	}
	data, report, err := zrelink.Optimize(input, zrelink.Options{Name: name, Level: l})
	if err != nil {
		return "", zrelink.Totals{}, err
	}
	for _, object := range report.Objects {
		for _, warning := range object.Warnings {
			log.Printf("%s: %s: warning: %s", b.Name, object.Name, warning)
		}
	}
	rewritten, err := b.writeScratch(name, data)
	return rewritten, report.Totals, err
}
