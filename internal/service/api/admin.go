package api

import (
	"encoding/json/v2"
	"net/http"

	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/wire"
	"github.com/recalc/recalc/status"
)

// audit logs an admin action with who asked for it. A failed one is logged too,
// since a command that was not confirmed may still have run.
func (s *Server) audit(x *exchange, action string, err error, details ...any) {
	attrs := append([]any{"action", action, "aggregate", x.name, "subject", x.caller.Subject, "traceId", x.traceID}, details...)
	if err != nil {
		attrs = append(attrs, "error", err)
	}
	s.cfg.Logger.Info("admin action", attrs...)
}

type pauseState struct {
	Paused bool `json:"paused"`
}

func (s *Server) pause(x *exchange) error {
	err := x.target.Pause(x.ctx)
	s.audit(x, "pause", err)
	return x.answer(http.StatusOK, pauseState{true}, err)
}

func (s *Server) resume(x *exchange) error {
	err := x.target.Resume(x.ctx)
	s.audit(x, "resume", err)
	return x.answer(http.StatusOK, pauseState{false}, err)
}

func (s *Server) sweep(x *exchange) error {
	err := x.target.Sweep(x.ctx)
	s.audit(x, "sweep", err)
	return x.answer(http.StatusAccepted, map[string]bool{"requested": true}, err)
}

func (s *Server) handBack(x *exchange) error {
	n, err := x.target.HandBack(x.ctx)
	s.audit(x, "handback", err, "returned", n)
	return x.answer(http.StatusOK, wire.HandedBack{Returned: n}, err)
}

func (s *Server) retryDead(x *exchange) error {
	asked, err := s.readDeadSelection(x)
	if err != nil {
		return err
	}
	var revived status.Revived
	if asked.all {
		revived, err = x.target.RetryAllDead(x.ctx)
	} else {
		revived, err = x.target.RetryDead(x.ctx, asked.ids)
	}
	s.audit(x, "retry dead", err, "all", asked.all, "retried", revived.Retried, "left", revived.Left)
	return x.answer(http.StatusOK, revived, err)
}

func (s *Server) dropDead(x *exchange) error {
	asked, err := s.readDeadSelection(x)
	if err != nil {
		return err
	}
	var n int
	if asked.all {
		n, err = x.target.DropAllDead(x.ctx)
	} else {
		n, err = x.target.DropDead(x.ctx, asked.ids)
	}
	s.audit(x, "drop dead", err, "all", asked.all, "dropped", n)
	return x.answer(http.StatusOK, wire.Dropped{Dropped: n}, err)
}

// readDeadSelection insists on exactly one of ids and all, so that a mistake never means "all".
func (s *Server) readDeadSelection(x *exchange) (selection, error) {
	b, err := s.readBody(x)
	defer b.release()
	if err != nil {
		return selection{}, err
	}
	asked, err := b.selection("ids", limits.IDsPerRequest)
	if err == nil && (asked.all && asked.ids != nil || !asked.all && len(asked.ids) == 0) {
		err = refusef(status.BadRequest, `send either {"ids": [...]} with 1 to %d ids, or {"all": true}`, limits.IDsPerRequest)
	}
	return asked, err
}

func (s *Server) override(x *exchange) error {
	b, err := s.readBody(x)
	defer b.release()
	if err != nil {
		return err
	}
	settings, err := b.settings()
	if err != nil {
		return err
	}
	tuning, err := x.target.Override(x.ctx, settings)
	asked, _ := json.Marshal(settings) // finite numbers always encode
	s.audit(x, "override settings", err, "settings", string(asked))
	return x.answer(http.StatusOK, tuning, err)
}

func (s *Server) clearOverrides(x *exchange) error {
	tuning, err := x.target.ClearOverrides(x.ctx)
	s.audit(x, "clear overrides", err)
	return x.answer(http.StatusOK, tuning, err)
}

func (b *body) settings() (s status.Settings, err error) {
	err = b.members(func(name []byte) error {
		switch name := string(name); name {
		case "ttl":
			return b.readNumber(name, "a number of seconds", &s.TTL)
		case "max_stale":
			return b.readNumber(name, "a number of seconds", &s.MaxStale)
		case "batch_delay":
			return b.readNumber(name, "a number of seconds", &s.BatchDelay)
		case "concurrency":
			return b.readNumber(name, "a whole number", &s.Concurrency)
		case "rate":
			return b.readNumber(name, "a number of calls a second", &s.Rate)
		}
		return b.skip()
	})
	if err == nil && s == (status.Settings{}) {
		err = refusef(status.BadRequest, "the body sets none of ttl, max_stale, batch_delay, concurrency and rate")
	}
	return s, err
}

func (b *body) readNumber[T int | float64](name, want string, into **T) error {
	if b.decoder.PeekKind() != '0' || json.UnmarshalDecode(&b.decoder, into) != nil {
		return refusef(status.BadRequest, "%s must be %s", name, want)
	}
	return nil
}
