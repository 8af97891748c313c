// Package schedule reads cron schedules.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule is a cron schedule on which each time of day comes once, whatever
// the clocks do for summer.
type Schedule struct {
	spec cron.Schedule
	zone *time.Location // nil for @every
}

// Parse reads five cron fields, a name such as @daily, or @every 30s.
// Times are UTC unless the text starts with CRON_TZ=Area/City.
func Parse(text string) (Schedule, error) {
	s, err := parse(strings.TrimSpace(text))
	if err != nil {
		return s, fmt.Errorf(`schedule %q: %w; use five cron fields such as "0 3 * * *", or "@every 30s"`, text, err)
	}
	return s, nil
}

func parse(text string) (Schedule, error) {
	if !strings.HasPrefix(text, "TZ=") && !strings.HasPrefix(text, "CRON_TZ=") {
		text = "CRON_TZ=UTC " + text
	}
	if !strings.Contains(text, " ") {
		return Schedule{}, errors.New("a time zone alone is no schedule") // cron would panic
	}
	spec, err := cron.ParseStandard(text)
	if err != nil {
		return Schedule{}, err
	}
	s := Schedule{spec: spec}
	if fields, ok := spec.(*cron.SpecSchedule); ok {
		s.zone, fields.Location = fields.Location, time.UTC
	}
	if s.Next(time.Now()).IsZero() {
		return Schedule{}, errors.New("it never fires")
	}
	return s, nil
}

// Next returns the first tick after t. cron is given wall-clock readings in UTC,
// where no hour is skipped or repeated. A tick in the skipped hour of spring
// then comes an hour off, and one in the repeated hour of autumn comes once.
func (s Schedule) Next(t time.Time) time.Time {
	if s.zone == nil {
		return s.spec.Next(t)
	}
	for wall := sameReading(t.In(s.zone), time.UTC); ; {
		if wall = s.spec.Next(wall); wall.IsZero() {
			return wall
		}
		tick := sameReading(wall, s.zone)
		// For a reading that never shows, time.Date may answer before the gap.
		if early := wall.Sub(sameReading(tick, time.UTC)); early > 0 {
			tick = tick.Add(early)
		}
		if tick.After(t) {
			return tick
		}
	}
}

func sameReading(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}
