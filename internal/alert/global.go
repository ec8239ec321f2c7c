package alert

import (
	"cmp"
	"errors"
	"flag"
	"fmt"

	"github.com/serin-dev/serin/api/flagger/v1beta1"
	"github.com/serin-dev/serin/internal/outbound"
)

// Global is where alerts and events go for Canaries that name no destination.
type Global struct {
	ClusterName  string
	EventWebhook string
	SlackURL     string
	SlackToken   string
	SlackProxy   string
	SlackUser    string
	SlackChannel string
	TeamsURL     string
	TeamsProxy   string
}

// AddFlags declares Flagger's notifier flags. Call Complete once they are parsed.
func (g *Global) AddFlags(fs *flag.FlagSet) {
	fs.StringVar(&g.ClusterName, "cluster-name", "", "A name for this cluster, added to every alert.")
	fs.StringVar(&g.EventWebhook, "event-webhook", "", "The URL that gets the events of Canaries with no event hook (EVENT_WEBHOOK_URL).")
	fs.StringVar(&g.SlackURL, "slack-url", "", "The Slack webhook for Canaries with no alerts of their own (SLACK_URL).")
	fs.StringVar(&g.SlackToken, "slack-token", "", "A bearer token for -slack-url (SLACK_TOKEN).")
	fs.StringVar(&g.SlackProxy, "slack-proxy-url", "", "A proxy for -slack-url (SLACK_PROXY_URL).")
	fs.StringVar(&g.SlackUser, "slack-user", defaultUsername, "The name to post under in Slack.")
	fs.StringVar(&g.SlackChannel, "slack-channel", "", "The Slack channel. Empty means the webhook's own.")
	fs.StringVar(&g.TeamsURL, "msteams-url", "", "The Teams webhook for Canaries with no alerts of their own, in place of Slack (MSTEAMS_URL).")
	fs.StringVar(&g.TeamsProxy, "msteams-proxy-url", "", "A proxy for -msteams-url (MSTEAMS_PROXY_URL).")
}

// Complete lets the environment override the flags, as Flagger does, and checks the addresses.
func (g *Global) Complete(getenv func(string) string) error {
	for name, value := range map[string]*string{
		"EVENT_WEBHOOK_URL": &g.EventWebhook,
		"SLACK_URL":         &g.SlackURL,
		"SLACK_TOKEN":       &g.SlackToken,
		"SLACK_PROXY_URL":   &g.SlackProxy,
		"MSTEAMS_URL":       &g.TeamsURL,
		"MSTEAMS_PROXY_URL": &g.TeamsProxy,
	} {
		*value = cmp.Or(getenv(name), *value)
	}
	return errors.Join(
		checkAddress("event-webhook", g.EventWebhook),
		checkAddress("slack-url", g.SlackURL),
		checkAddress("msteams-url", g.TeamsURL))
}

func checkAddress(flagName, address string) error {
	if _, err := outbound.ParseURL(address); address != "" && err != nil {
		return fmt.Errorf("-%s: %w", flagName, err)
	}
	return nil
}

func (g *Global) channel() (channel, bool) {
	if g.TeamsURL != "" {
		return channel{kind: v1beta1.AlertMSTeams, address: g.TeamsURL, proxy: g.TeamsProxy}, true
	}
	return channel{
		kind:     v1beta1.AlertSlack,
		address:  g.SlackURL,
		token:    g.SlackToken,
		proxy:    g.SlackProxy,
		room:     g.SlackChannel,
		username: g.SlackUser,
	}, g.SlackURL != ""
}
