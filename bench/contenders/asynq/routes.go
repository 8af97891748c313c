package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"
	"github.com/hibiken/asynq"
	"golang.org/x/sync/errgroup"

	"github.com/recalc/recalc/bench/internal/job"
)

var (
	validID = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)
	parser  = jwt.NewParser(jwt.WithValidMethods([]string{"HS256"}), jwt.WithExpirationRequired())
)

func (a *app) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ready", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /v1/recalculations", a.guarded(a.postIDs))
	mux.HandleFunc("GET /v1/category-stats/{id}", a.guarded(a.getValue))
	mux.HandleFunc("POST /v1/aggregates/"+job.Aggregate+"/recalculations", a.guarded(a.postBackfill))
	mux.HandleFunc("GET /v1/aggregates/"+job.Aggregate+"/values", a.guarded(a.getValues))
	mux.HandleFunc("GET /v1/queues/"+job.Aggregate, a.guarded(a.getQueue))
	mux.HandleFunc("POST /v1/queues/"+job.Aggregate+"/sweep", a.guarded(a.postSweep))
	return mux
}

func (a *app) guarded(next http.HandlerFunc) http.HandlerFunc {
	key := func(*jwt.Token) (any, error) { return a.secret, nil }
	return func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if _, err := parser.ParseWithClaims(token, &jwt.RegisteredClaims{}, key); err != nil {
			refuse(w, http.StatusUnauthorized, "INVALID_TOKEN", err.Error())
			return
		}
		next(w, r)
	}
}

func (a *app) postIDs(w http.ResponseWriter, r *http.Request) {
	var body struct {
		IDs []string `json:"categoryIds"`
	}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&body)
	a.accept(w, r, body.IDs, err)
}

func (a *app) postBackfill(w http.ResponseWriter, r *http.Request) {
	var body struct{ IDs []string }
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&body)
	a.accept(w, r, body.IDs, err, asynq.Queue(backfillQueue))
}

func validIDs(ids []string) bool {
	return len(ids) >= 1 && len(ids) <= 100 && !slices.ContainsFunc(ids, func(id string) bool { return !validID.MatchString(id) })
}

func (a *app) accept(w http.ResponseWriter, r *http.Request, ids []string, bodyErr error, options ...asynq.Option) {
	if bodyErr != nil || !validIDs(ids) {
		refuse(w, http.StatusBadRequest, "BAD_REQUEST", "send 1 to 100 valid ids")
		return
	}
	queued, err := a.enqueue(r.Context(), ids, options...)
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, "CACHE_UNAVAILABLE", err.Error())
		return
	}
	answer(w, http.StatusAccepted, fmt.Appendf(nil, `{"queued":%d,"scheduled":%t}`, queued, queued > 0))
}

func (a *app) getValue(w http.ResponseWriter, r *http.Request) {
	value, err := a.read(r.Context(), r.PathValue("id"))
	if err != nil {
		refuse(w, http.StatusBadGateway, "UPSTREAM_ERROR", err.Error())
		return
	}
	answer(w, http.StatusOK, value)
}

func (a *app) getValues(w http.ResponseWriter, r *http.Request) {
	ids := r.URL.Query()["id"]
	if !validIDs(ids) {
		refuse(w, http.StatusBadRequest, "BAD_REQUEST", "send 1 to 100 valid ids")
		return
	}
	values, err := a.readMany(r.Context(), ids)
	if err != nil {
		refuse(w, http.StatusBadGateway, "UPSTREAM_ERROR", err.Error())
		return
	}
	send(w, http.StatusOK, slices.Concat([]byte(`{"data":{"values":`), values, []byte(`,"errors":{}},"error":null}`)))
}

func (a *app) getQueue(w http.ResponseWriter, _ *http.Request) {
	q, err := asynq.NewInspectorFromRedisClient(a.redis).GetQueueInfo("default")
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, "CACHE_UNAVAILABLE", err.Error())
		return
	}
	answer(w, http.StatusOK, fmt.Appendf(nil, `{"depth":%d,"running":%d}`, q.Pending+q.Scheduled+q.Retry, q.Active))
}

func (a *app) postSweep(w http.ResponseWriter, _ *http.Request) {
	go func() {
		if err := a.sweep(context.Background()); err != nil {
			log.Print(err)
		}
	}()
	answer(w, http.StatusAccepted, []byte("{}"))
}

func (a *app) sweep(ctx context.Context) error {
	ids, err := a.products.Categories(ctx)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(job.Concurrency)
	for part := range slices.Chunk(ids, 100) {
		group.Go(func() error {
			_, err := a.enqueue(ctx, part)
			return err
		})
	}
	return group.Wait()
}

// answer puts JSON into the envelope without decoding it.
func answer(w http.ResponseWriter, status int, data []byte) {
	send(w, status, slices.Concat([]byte(`{"data":`), data, []byte(`,"error":null}`)))
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	fault, _ := json.Marshal(map[string]string{"code": code, "message": message}) // strings always encode
	send(w, status, fmt.Appendf(nil, `{"data":null,"error":%s}`, fault))
}

func send(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if the caller has gone
}
