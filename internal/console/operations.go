package console

import (
	"net/http"

	"countersign/internal/freeze"
	"countersign/internal/gate"
)

type operationsView struct {
	gate.Operations
	Charts []chart
}

func (c *console) operations(r *http.Request, who *gate.Person) (view, error) {
	operations, err := c.Gate.Operations(r.Context(), who)
	return view{Template: "operations", Title: "Operations", Section: "operations", Data: operationsView{operations, charts(operations, c.Now())}}, err
}

type freezeOrder struct {
	freeze.Target `json:",inline"`
	Reason        string `json:"reason"`
}

func (c *console) freeze(r *http.Request, who *gate.Person, in freezeOrder) (struct{}, error) {
	return struct{}{}, c.Gate.Freeze(r.Context(), who, in.Target, in.Reason)
}

func (c *console) lift(r *http.Request, who *gate.Person, in freeze.Target) (struct{}, error) {
	return struct{}{}, c.Gate.Lift(r.Context(), who, in)
}
