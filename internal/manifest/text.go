package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

const maxFile = 32 << 20

// readText returns a file as UTF-8 with Unix line ends.
func readText(r io.Reader) (string, *Error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFile+1))
	if err != nil {
		return "", &Error{Cause: cmp.Or(errors.Unwrap(err), err).Error()}
	}
	if len(data) > maxFile {
		return "", &Error{Cause: fmt.Sprintf("the file is over %d MiB: split it", maxFile>>20)}
	}
	if order, wide := utf16Order(data); wide {
		if data, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data); err != nil {
			return "", &Error{Cause: "the file is not valid UTF-16: save it as UTF-8"}
		}
	}
	// Files that were joined have a mark at the start of each.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\n\uFEFF", "\n")
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", &Error{Line: number, Cause: "this is not UTF-8 or UTF-16 text: save the file as UTF-8"}
		}
	}
	return text, nil
}

// utf16Order goes by the byte order mark, or else by the zero half of a first ASCII character.
func utf16Order(data []byte) (order unicode.Endianness, wide bool) {
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}), data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}), data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return order, false
}
