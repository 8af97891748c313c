package definition

import "strings"

// quota is an entry of the file's quotas.
type quota struct {
	node
	rate float64
	used bool
}

func parseQuotas(n node) (quotas []*quota) {
	for _, entry := range n.entries() {
		checkName(entry, entry.key)
		quotas = append(quotas, &quota{node: entry, rate: parseRate(entry)})
	}
	return quotas
}

// joinQuota gives s the name and the rate of the quota that n names.
func joinQuota(n node, s *Source) {
	if s.Quota = n.text(); s.Quota == "" {
		return
	}
	if s.Rate != 0 {
		n.failf("cannot be combined with rate, since the quota is the rate; keep one")
	}
	var names []string
	for _, q := range n.p.quotas {
		if names = append(names, q.key); q.key == s.Quota {
			s.Rate, q.used = q.rate, true
			return
		}
	}
	if len(names) == 0 {
		n.reject("define it at the top of the file, as quotas: {NAME: 20/s}")
	} else {
		n.reject("use one of the file's quotas: " + strings.Join(names, ", "))
	}
}

// checkQuotasAreUsed is for a file with no other fault, which could hide a use.
func (p *parser) checkQuotasAreUsed() {
	if len(p.faults) > 0 {
		return
	}
	for _, q := range p.quotas {
		if !q.used {
			q.failf("limits nothing; add quota: %s to each source that shares it, or remove it", q.key)
		}
	}
}
