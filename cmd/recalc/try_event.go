package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recalc/recalc/internal/service/config"
)

// maxEventBytes is the largest body that the service takes.
const maxEventBytes = 1 << 20

// tryEvent prints the ids that a saved event would enqueue. It checks no signature.
func tryEvent(cmd *cobra.Command, a config.Aggregate, path string) error {
	if a.Webhook == nil {
		return usageError("%s has no webhook; add one to its definition", a.Name)
	}
	in, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer in.Close()
	body, err := io.ReadAll(transform.NewReader(http.MaxBytesReader(nil, in, maxEventBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return fmt.Errorf("reading the event: %w", err)
	}
	event, err := a.Webhook.Read(body, a.Settings.IDs)
	switch {
	case err != nil:
		return err
	case len(event.IDs) > 0:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(event.IDs, "\n"))
	case event.Skipped == nil:
		err = errors.New("the event has nothing at webhook.ids, so it would be acknowledged and enqueue nothing")
	}
	return errors.Join(err, event.Skipped)
}
