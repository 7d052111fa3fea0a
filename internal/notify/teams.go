package notify

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"countersign/internal/config"
)

func teamsSender(client *http.Client, teams config.Teams) (sender, error) {
	address, err := teams.URL.Reveal()
	if err != nil {
		return nil, err
	}
	if u, err := url.Parse(address); err != nil || !config.IsSecure(u) {
		return nil, errors.New("the secret must hold the workflow's https URL (http is for loopback only)")
	}
	return func(ctx context.Context, n *notice) error {
		body, err := json.Marshal(teamsMessage(n))
		if err != nil {
			return err
		}
		return post(ctx, client, address, body, http.Header{})
	}, nil
}

type object = map[string]any

// inert disarms what a text run still interprets: {{DATE()}} and <at> mentions.
var inert = strings.NewReplacer("{", "｛", "<", "＜")

// teamsMessage is the envelope that a Workflows webhook takes. Its card uses text
// runs, because text blocks and fact sets read their text as Markdown.
func teamsMessage(n *notice) object {
	run := func(text, weight string) object {
		return object{"type": "TextRun", "text": inert.Replace(text), "weight": weight}
	}
	heading := run(n.headline(), "Bolder")
	heading["size"] = "Medium"
	body := []object{{"type": "RichTextBlock", "inlines": []object{heading}}}
	for _, f := range n.facts() {
		body = append(body, object{"type": "RichTextBlock", "spacing": "Small", "inlines": []object{run(f.label+": ", "Bolder"), run(f.value, "Default")}})
	}
	return object{"type": "message", "attachments": []object{{
		"contentType": "application/vnd.microsoft.card.adaptive",
		"contentUrl":  nil,
		"content": object{
			"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2",
			"body":    body,
			"actions": []object{{"type": "Action.OpenUrl", "title": "Open in Countersign", "url": n.URL}},
		},
	}}}
}
