package app

import (
	"countersign/internal/config"
	"countersign/internal/gate"
	"countersign/internal/policy"
	"countersign/internal/proposal"
)

// Explain answers a question from the configuration's files alone.
func Explain(cfg *config.Config, q gate.Question) ([]proposal.Detail, error) {
	p, err := policy.Load(cfg.PolicyFile)
	if err != nil {
		return nil, err
	}
	boxes, err := Toolboxes(cfg)
	if err != nil {
		return nil, err
	}
	return gate.Explain(p, boxes[q.Tenant.ID], q)
}
