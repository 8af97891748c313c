package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/builtin"
	"github.com/recalc/recalc/internal/sleep"
)

const customerSpend = "customerSpend"

// show plays the shop, which reports its changes, and a reader, who prints a
// line for each window once its values are fresh.
type show struct {
	out    io.Writer
	shop   *shop
	client *recalc.Client

	// changes counts the reports since the last line, of which the first came at began.
	changes int
	began   time.Time
	// total and calls are the reports and the shop's calls up to the last line.
	total, calls int
}

func newShow(out io.Writer, shop *shop, client *recalc.Client) *show {
	return &show{out: out, shop: shop, client: client}
}

func (s *show) run(ctx context.Context) error {
	fmt.Fprintf(s.out, "%-8s  %7s  %10s  %12s  %11s   %s\n", "time", "changes", "recomputed", "saved so far", "fresh after", categories[0]+" now")
	if _, err := s.client.Enqueue(ctx, customerSpend, brokenCustomer); err != nil {
		return err
	}
	for range sleep.Ticks(ctx, changeEvery) {
		if err := s.summarize(ctx); err != nil {
			return err
		}
		if s.changes++; s.changes == 1 {
			s.began = time.Now()
		}
		if _, err := s.client.EnqueueCategories(ctx, s.shop.changeProduct()); err != nil {
			return err
		}
		if _, err := s.client.Enqueue(ctx, customerSpend, s.shop.takeOrder()); err != nil {
			return err
		}
	}
	return nil
}

// summarize prints a line if a window has been drained since the last one.
func (s *show) summarize(ctx context.Context) error {
	if s.shop.callsForProducts() == s.calls {
		return nil
	}
	// The oldest wait falls when the window that began with our first report is sealed.
	queue, err := s.client.Queue(ctx, builtin.Name)
	if err != nil || queue.Due+queue.Running > 0 || s.changes == 0 || queue.OldestSeconds > time.Since(s.began).Seconds()/2 {
		return err
	}
	took := time.Since(s.began)
	stats, err := s.client.CategoryStats(ctx, categories[0])
	if err != nil {
		return err
	}
	calls := s.shop.callsForProducts()
	s.total += s.changes
	fmt.Fprintf(s.out, "%s  %7d  %10d  %11.0f%%  %10.1fs   stock %s, average price %s\n", time.Now().Format(time.TimeOnly),
		s.changes, calls-s.calls, max(0, 100-100*float64(calls)/float64(s.total)), took.Seconds(), stats.TotalStock, stats.AveragePrice)
	s.changes, s.calls = 0, calls
	return nil
}
