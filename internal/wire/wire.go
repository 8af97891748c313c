// Package wire has the replies of the HTTP API that the Go client hands on as plain numbers.
package wire

// Dropped answers a request to drop dead ids.
type Dropped struct {
	Dropped int `json:"dropped"`
}

// HandedBack answers a request to return every waiting id to the pending set.
type HandedBack struct {
	Returned int `json:"returned"`
}
