package service

import (
	"github.com/recalc/recalc/internal/service/api"
	"github.com/recalc/recalc/internal/service/config"
)

// webhooks returns the aggregates' webhooks, by name.
func webhooks(aggregates []config.Aggregate) map[string]api.Webhook {
	hooks := map[string]api.Webhook{}
	for _, a := range aggregates {
		if a.Webhook != nil {
			hooks[a.Name] = api.Webhook{Hook: a.Webhook, Rule: a.Settings.IDs}
		}
	}
	return hooks
}
