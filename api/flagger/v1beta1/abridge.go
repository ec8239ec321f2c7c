package v1beta1

import "strings"

// The limits on what a status quotes from users, proxies and other servers.
const (
	maxMessage = 4096
	maxImages  = 16
	maxImage   = 512
)

// Abridge cuts the parts of a status that only people read, so that its size
// has a bound whatever it quotes. Doing so twice changes nothing more.
func (s *CanaryStatus) Abridge() {
	for i := range s.Conditions {
		abridge(&s.Conditions[i].Message, maxMessage)
	}
	for i := range s.Checks {
		abridge(&s.Checks[i].Message, maxMessage/4)
		abridge(&s.Checks[i].Source, maxMessage/4)
	}
	for i := range s.History {
		abridge(&s.History[i].Message, maxMessage)
		abridgeImages(&s.History[i].Images)
	}
	if r := s.Release; r != nil {
		abridge(&r.Hindrance, maxMessage)
		abridgeImages(&r.Images)
		if r.Verdict != nil {
			abridge(&r.Verdict.Message, maxMessage)
		}
	}
	if j := s.Judge; j != nil {
		abridge(&j.Message, maxMessage)
		abridge(&j.Source, maxMessage)
		abridge(&j.Error, maxMessage)
	}
	if s.LastCommand != nil {
		abridge(&s.LastCommand.Message, maxMessage)
	}
}

func abridge(text *string, limit int) {
	const more = "…"
	if len(*text) > limit {
		*text = strings.ToValidUTF8((*text)[:limit-len(more)], "") + more
	}
}

// abridgeImages makes a new list, since the old one may be shared.
func abridgeImages(images *[]string) {
	var kept []string
	for _, image := range (*images)[:min(len(*images), maxImages)] {
		abridge(&image, maxImage)
		kept = append(kept, image)
	}
	*images = kept
}
