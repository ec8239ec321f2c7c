package gateway

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/serin-dev/serin/internal/gateway"
)

// patience is how long a status stays as it was before it says Pending. Most
// changes load sooner, and so cost one write.
const patience = time.Second

// progress is how far the proxies are.
type progress struct {
	sent, loaded gateway.Serial
	// why explains a wait to the user.
	why string
}

// wait is an object's claim on the first configuration that held it. Waiting
// for the newest instead would never end on a busy Gateway.
type wait struct {
	generation int64
	serial     gateway.Serial
	since      time.Time
}

// waits holds the objects whose status is behind. One that no longer asks is forgotten.
type waits struct{ before, now map[types.UID]wait }

func (w *waits) begin() { w.before, w.now = w.now, map[types.UID]wait{} }
func (w *waits) end()   { w.before = nil }

// verdict says what a status may claim.
type verdict int

const (
	loaded verdict = iota
	silent
	overdue
)

func (p *pass) await(uid types.UID, generation int64, at progress) verdict {
	w, waiting := p.waits.before[uid]
	if !waiting || w.generation != generation {
		w = wait{generation, at.sent, p.now}
	}
	p.waits.now[uid] = w
	left := w.since.Add(patience).Sub(p.now)
	switch {
	case at.loaded >= w.serial:
		return loaded
	case left > 0:
		p.lookAgain(left)
		return silent
	}
	return overdue
}
