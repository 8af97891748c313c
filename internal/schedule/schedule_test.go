package schedule_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/schedule"
)

func TestADailyTickComesOnceADayAcrossSummerTime(t *testing.T) {
	// Each of these times is skipped in spring or repeated in autumn.
	for _, c := range []struct{ zone, fields string }{
		{"Europe/Berlin", "30 2 * * *"},
		{"America/New_York", "30 2 * * *"},
		{"America/New_York", "30 1 * * *"},
		{"America/Santiago", "30 0 * * *"},
		{"Australia/Lord_Howe", "15 2 * * *"},
	} {
		s, err := schedule.Parse("CRON_TZ=" + c.zone + " " + c.fields)
		require.NoError(t, err)
		zone, err := time.LoadLocation(c.zone)
		require.NoError(t, err)
		at := time.Date(2026, 12, 31, 12, 0, 0, 0, zone)
		for day := 1; day <= 365; day++ {
			// A sweep begins a little after its tick.
			at = s.Next(at).Add(700 * time.Millisecond)
			require.Equal(t, day, at.In(zone).YearDay(), "%v: %s", c, at)
		}
	}
}

func TestSchedulesAreInUTCUnlessTheySayOtherwise(t *testing.T) {
	s, err := schedule.Parse("0 3 * * *")
	require.NoError(t, err)
	from := time.Date(2027, 1, 1, 9, 0, 0, 0, time.FixedZone("east", 9*3600))
	require.True(t, s.Next(from).Equal(time.Date(2027, 1, 1, 3, 0, 0, 0, time.UTC)))
}

func TestSundayMayBeSeven(t *testing.T) {
	for days, want := range map[string]string{
		"7": "0", "1,7": "10", "5-7": "560", "0-7": "1234560", "1-7/2": "1350", "2-7/2": "246", "FRI-SUN": "560", "SUN-SUN": "0",
	} {
		s, err := schedule.Parse("0 3 * * " + days)
		require.NoError(t, err, days)
		monday, got := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC), ""
		for at := s.Next(monday); at.Before(monday.AddDate(0, 0, 7)); at = s.Next(at) {
			got += string(rune('0' + at.Weekday()))
		}
		require.Equal(t, want, got, days)
	}
}

func TestBadSchedulesAreRefused(t *testing.T) {
	for text, cause := range map[string]string{
		"TZ=UTC": "time zone alone", "0 0 30 2 *": "never fires", "daily": "expected exactly 5", "": "",
		"CRON_TZ=Mars/Olympus 0 0 * * *": "bad location",
	} {
		_, err := schedule.Parse(text)
		require.ErrorContains(t, err, cause, text)
	}
}
