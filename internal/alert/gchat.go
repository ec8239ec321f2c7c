package alert

import "html"

type gchatMessage struct {
	Cards []gchatCard `json:"cards"`
}

type gchatCard struct {
	Header   gchatHeader    `json:"header"`
	Sections []gchatSection `json:"sections"`
}

type gchatHeader struct {
	Title    string `json:"title"`
	Subtitle string `json:"subtitle"`
}

type gchatSection struct {
	Widgets []gchatWidget `json:"widgets"`
}

type gchatWidget struct {
	TextParagraph gchatParagraph `json:"textParagraph"`
}

type gchatParagraph struct {
	HTML string `json:"text"`
}

func gchatBody(m message) gchatMessage {
	card := gchatCard{Header: gchatHeader{Title: "Serin", Subtitle: m.subject}}
	add := func(markup string) {
		card.Sections = append(card.Sections, gchatSection{Widgets: []gchatWidget{{gchatParagraph{markup}}}})
	}
	add(`<font color="` + m.pick("#0076D7", "#DAA038", "#FF0000") + `"><b>` + html.EscapeString(m.text) + "</b></font>")
	for _, f := range m.fields {
		add(html.EscapeString(f.Name) + "<br><b>" + html.EscapeString(f.Value) + "</b>")
	}
	return gchatMessage{Cards: []gchatCard{card}}
}
