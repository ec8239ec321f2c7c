package outbound

import (
	"errors"
	"net/http"
	"net/netip"
	"testing"
)

// The decision alone is tested here, with 127.0.0.2 standing in for the forbidden ranges.
func TestTheGuardJudgesTheHostThatAProxyIsAskedFor(t *testing.T) {
	const web, socks = "http://127.0.0.1:1", "socks5://127.0.0.1:1"
	for _, c := range []struct {
		allow, proxy, address, host string
		want                        error
	}{
		{"", web, "http://127.0.0.1", "127.0.0.2", ErrRefused},
		{"", web, "http://127.0.0.1", "[::ffff:127.0.0.2]:80", ErrRefused},
		{"", web, "http://127.0.0.1", "127.0.0.%32", ErrRefused},
		{"", web, "http://127.0.0.1", "127.0.0.2:80:80", ErrRefused},
		{"", web, "http://127.0.0.1", "127.0.0.2;", ErrRefused},
		{"", web, "https://127.0.0.２", "", ErrRefused},
		{"", web, "http://127.0.0.2", "127.0.0.1", ErrRefused},
		{"127.0.0.1", web, "http://127.0.0.1", "127.0.0.3", ErrRefused},
		{"", web, "http://127.0.0.1", "127.0.0.3:80", nil},
		{"", web, "http://[::1]:80", "", nil},
		// In a tunnel, only the server sees the header.
		{"127.0.0.1", web, "https://127.0.0.1", "127.0.0.3", nil},
		{"127.0.0.1", socks, "http://127.0.0.1", "127.0.0.3", nil},
	} {
		g := mustGuard(t, c.allow)
		g.forbidden = []netip.Prefix{netip.MustParsePrefix("127.0.0.2/32")}
		transport, err := g.newTransport(Options{Proxy: c.proxy})
		if err != nil {
			t.Fatal(err)
		}
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.address, nil)
		if err != nil {
			t.Fatal(err)
		}
		req.Host = c.host
		if _, err := transport.Proxy(req); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
