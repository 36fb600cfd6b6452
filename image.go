package zrelink

import "errors"

// isImage reports whether the input is a linked ELF file.
func isImage([]byte) bool { return false }

func (o *optimizer) rewriteImage([]byte) ([]byte, []ObjectReport, error) {
	return nil, nil, errors.ErrUnsupported
}
