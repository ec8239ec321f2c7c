package load

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/serin-dev/serin/test/lab"
)

func TestAStalledHandshakeEndsWhileTheRunGoesOn(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	lab.Must(t, err)
	defer listener.Close()
	run, err := Parse("hey -z 1h -c 1 -t 1 https://"+listener.Addr().String(), Env{})
	lab.Must(t, err)
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	running.Go(func() { _, _ = run(ctx) })
	conn, err := listener.Accept()
	lab.Must(t, err)
	defer conn.Close()
	lab.Must(t, conn.SetReadDeadline(time.Now().Add(lab.Patience)))
	if _, err := io.Copy(io.Discard, conn); err != nil {
		t.Errorf("the client did not hang up: %v", err)
	}
}
