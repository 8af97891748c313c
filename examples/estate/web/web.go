// Package web is the estate's HTTP conventions: JSON in an envelope.
package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/recalc/recalc/cache"
)

var errBadRequest = errors.New("bad request")

// Handler answers with what f returns.
func Handler[T any](f func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var reply struct {
			Data  *T      `json:"data"`
			Error *string `json:"error"`
		}
		status := http.StatusOK
		if value, err := f(r); err == nil {
			reply.Data = &value
		} else {
			status, reply.Error = statusOf(err), new(err.Error())
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(reply) // the caller may have gone
	}
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, cache.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, errBadRequest):
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}

// Body decodes a request's JSON.
func Body[T any](r *http.Request) (value T, err error) {
	if err := json.NewDecoder(http.MaxBytesReader(nil, r.Body, 1<<20)).Decode(&value); err != nil {
		return value, fmt.Errorf("%w: %w", errBadRequest, err)
	}
	return value, nil
}
