package alert

import "strings"

// teamsMessage wraps an Adaptive Card, the format that Teams' Workflows webhooks take.
type teamsMessage struct {
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string       `json:"contentType"`
	Content     adaptiveCard `json:"content"`
}

type adaptiveCard struct {
	Schema  string     `json:"$schema"`
	Type    string     `json:"type"`
	Version string     `json:"version"`
	Body    []richText `json:"body"`
}

// richText is the one text element of a card that does not render Markdown.
type richText struct {
	Type    string    `json:"type"`
	Inlines []textRun `json:"inlines"`
}

type textRun struct {
	Type   string `json:"type"`
	Text   string `json:"text"`
	Weight string `json:"weight,omitempty"`
	Color  string `json:"color,omitempty"`
}

func teamsBody(m message) teamsMessage {
	body := []richText{
		paragraph(textRun{Text: m.subject, Weight: "Bolder", Color: m.pick("Accent", "Warning", "Attention")}),
		paragraph(textRun{Text: m.text}),
	}
	for _, f := range m.fields {
		body = append(body, paragraph(textRun{Text: f.Name + ": ", Weight: "Bolder"}, textRun{Text: f.Value}))
	}
	return teamsMessage{Type: "message", Attachments: []teamsAttachment{{
		ContentType: "application/vnd.microsoft.card.adaptive",
		Content: adaptiveCard{
			Schema:  "http://adaptivecards.io/schemas/adaptive-card.json",
			Type:    "AdaptiveCard",
			Version: "1.2",
			Body:    body,
		},
	}}}
}

// teamsText breaks <at> mentions and {{DATE()}} functions.
var teamsText = strings.NewReplacer("<", "<"+gap, "{", "{"+gap).Replace

func paragraph(runs ...textRun) richText {
	for i := range runs {
		runs[i].Type, runs[i].Text = "TextRun", teamsText(runs[i].Text)
	}
	return richText{Type: "RichTextBlock", Inlines: runs}
}
