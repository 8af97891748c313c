package recalc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/recalc/recalc/internal/traceid"
	"github.com/recalc/recalc/status"
)

// Refresh starts an aggregate over: no value that was stored until now is trusted.
// It does not wait for the values to be replaced.
func (c *Client) Refresh(ctx context.Context, name string) error { return c.act(ctx, name, "/refresh") }

// Verify has a replica compare stored values with the source, and changes nothing.
// It takes sample ids at random, or with 0 all of them. progress may be nil.
// Config.Timeout bounds the wait for each sign of progress, not the whole.
func (c *Client) Verify(ctx context.Context, name string, sample int, progress func(status.Verification)) (result status.Verification, err error) {
	path := "/verify"
	if sample != 0 {
		path += "?sample=" + strconv.Itoa(sample)
	}
	err = c.retry(ctx, func() error {
		result, err = c.verify(ctx, onQueue(http.MethodPost, name, path, nil), progress)
		return err
	})
	return result, err
}

func (c *Client) verify(ctx context.Context, req request, progress func(status.Verification)) (none status.Verification, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(c.http.Timeout, func() { cancel(errors.New("the server has gone silent")) })
	defer silence.Stop()
	httpReq, err := c.build(ctx, req)
	if err != nil {
		return none, err
	}
	unlimited := *c.http
	unlimited.Timeout = 0
	resp, err := unlimited.Do(httpReq)
	if err != nil {
		return none, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxReply)) // the status says enough
		return none, refusalIn(resp, body)
	}
	for lines := json.NewDecoder(resp.Body); ; silence.Reset(c.http.Timeout) {
		var line struct {
			Data  status.Verification
			Error *status.Failure
		}
		switch err := lines.Decode(&line); {
		case err != nil:
			return none, fmt.Errorf("the verification was cut off: %w", err)
		case line.Error != nil:
			return none, &Error{Status: resp.StatusCode, Code: line.Error.Code, Message: line.Error.Message, TraceID: resp.Header.Get(traceid.Header)}
		case line.Data.Done:
			return line.Data, nil
		case progress != nil:
			progress(line.Data)
		}
	}
}
