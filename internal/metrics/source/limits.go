package source

import (
	"fmt"

	"github.com/serin-dev/serin/internal/outbound"
)

const (
	// MaxEntries bounds what one reply decodes to. A real sample takes 17 bytes
	// or more, so a range read meets MaxReply first.
	MaxEntries = 250_000

	maxHeaders     = 100
	maxHeaderBytes = 64 << 10
	maxCA          = 512 << 10
)

// ErrTooMany is a reply of more than MaxEntries.
var ErrTooMany = fmt.Errorf("the reply has more than %d entries: aggregate in the query", MaxEntries)

// Entries counts the objects and list items of a JSON text without decoding it.
// An array in an array is a tuple, such as a time and a value, and counts once.
func Entries(text []byte) (n int) {
	type kind byte
	const (
		object kind = iota
		list
		tuple
	)
	open, quoted := []kind{object}, false
	for i := 0; i < len(text); i++ {
		switch c, in := text[i], open[len(open)-1]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{':
			open, n = append(open, object), n+1
		case c == '[' && in == object:
			open, n = append(open, list), n+1
		case c == '[':
			open = append(open, tuple)
		case c == ',' && in == list:
			n++
		case (c == '}' || c == ']') && len(open) > 1:
			open = open[:len(open)-1]
		}
	}
	return n
}

// CheckLimits refuses a provider that is far larger than any real one.
func (c Config) CheckLimits() error {
	values, size := 0, 0
	for name, all := range c.Provider.Headers {
		values, size = values+max(1, len(all)), size+len(name)
		for _, value := range all {
			size += len(value)
		}
	}
	switch {
	case len(c.Provider.Address) > outbound.MaxAddress:
		return fmt.Errorf("provider.address has more than %d KiB: shorten it", outbound.MaxAddress>>10)
	case values > maxHeaders || size > maxHeaderBytes:
		return fmt.Errorf("provider.headers has more than %d values or %d KiB: keep only those that the source needs", maxHeaders, maxHeaderBytes>>10)
	case len(c.Secret["ca.crt"]) > maxCA:
		return fmt.Errorf("the Secret's ca.crt has more than %d KiB: keep only the source's authorities", maxCA>>10)
	}
	return nil
}
