// Package schedule reads cron schedules.
package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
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
	spec, err := cron.ParseStandard(sundayAsZero(text))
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

var (
	weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	toSunday = regexp.MustCompile(`^(\w+)-(7|sun)(?:/([1-7]))?$`)
)

// sundayAsZero rewrites a Sunday at the end of the week, as in 7 or 5-7, which
// crontab allows and the library does not.
func sundayAsZero(text string) string {
	fields := strings.Fields(text)
	if len(fields) != 6 { // the zone, and five fields
		return text
	}
	days := strings.Split(strings.ToLower(fields[5]), ",")
	for i, day := range days {
		if day == "7" || day == "7-7" {
			days[i] = "0"
		} else if span := toSunday.FindStringSubmatch(day); span != nil {
			from, err := strconv.Atoi(span[1])
			if err != nil {
				from = slices.Index(weekdays, span[1])
			}
			if from == 0 && span[2] == "sun" {
				continue
			}
			step, _ := strconv.Atoi(cmp.Or(span[3], "1")) // The pattern admits only a digit.
			if days[i] = fmt.Sprintf("%s-6/%d", span[1], step); (7-from)%step == 0 {
				days[i] += ",0"
			}
		}
	}
	return strings.Join(append(fields[:5], strings.Join(days, ",")), " ")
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
