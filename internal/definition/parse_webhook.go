package definition

import (
	"strings"

	"github.com/recalc/recalc/internal/webhook"
)

func parseWebhook(n node) *webhook.Hook {
	if !n.set() {
		return nil
	}
	m := n.mapping("verify", "secret", "ids")
	h := &webhook.Hook{Sender: m.need("verify", "stripe").oneOf(webhook.Senders...)}
	secrets := m.need("secret", "${WEBHOOK_SECRET}")
	for _, item := range secrets.items() {
		// One of a list may be empty, as ${OLD_SECRET:-} is between rotations.
		secret, ok := item.scalar()
		if secret = strings.TrimSpace(secret); !ok {
			return h
		} else if secret == "" {
			continue
		}
		if err := webhook.CheckSecret(h.Sender, secret); err != nil {
			item.failf("%v", err)
		}
		h.Secrets = append(h.Secrets, secret)
	}
	if secrets.set() && len(h.Secrets) == 0 {
		secrets.failf("is empty, so anyone could sign an event; give it the sender's signing secret")
	}
	for _, item := range m.need("ids", "[/data/object/customer]").items() {
		h.IDs = append(h.IDs, item.pointer())
	}
	return h
}
