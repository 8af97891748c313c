package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func TestABadLineStopsTheWholeList(t *testing.T) {
	o := newOperator(t, "ROLE=api")
	list := strings.Join(testenv.IDs("id", 5000), "\r\n")
	o.ends(o.start("enqueue Q --file -", list+"\r\nBooks\r\n"), exitFailure, "nothing was sent", `line 5001: bad id "Books"`)
	o.expect("enqueue Q a B", exitUsage, `bad id "B"`)
	o.expect("enqueue Q", exitUsage, "either ids, or a list")
	require.Zero(t, o.replica.Queue().Depth)
	o.ends(o.start("enqueue Q - --header --json", "id\n"+list), 0, `"sent": 5000`, `"queued": 5000`)
}

func TestALongListLeavesRoomAndWaitsForMore(t *testing.T) {
	o := newOperator(t, "MAX_QUEUE_SIZE=1500")
	ids := testenv.IDs("id", 2500)
	list := strings.Join(ids, "\n")
	o.expect("pause Q", 0)
	o.ends(o.start("enqueue Q - --wait 0", list), exitFailure, "no room", "--skip 1125")

	rest := o.start("enqueue Q - --skip 1125", list)
	o.sees(rest, "recalc resume categoryStats")
	o.replica.Accept("live") // a service's own request still fits
	o.replica.Kill()
	o.sees(rest, "Waiting to try again")
	o.replica.Restart()
	o.expect("resume Q", 0)
	o.ends(rest, 0, "accepted 1,375 ids")
	o.fleet.AwaitFresh(ids...)
}

func TestATokenThatCannotReadStillFeedsASmallQueue(t *testing.T) {
	o := newOperator(t, "MAX_QUEUE_SIZE=600")
	o.env["RECALC_TOKEN"] = testenv.Token(t, jwt.MapClaims{"scope": "recalc:enqueue"})
	ids := testenv.IDs("id", 1001)
	o.ends(o.start("enqueue Q -", strings.Join(ids, "\n")), 0, "accepted 1,001 ids")
	o.fleet.AwaitFresh(ids...)
}

func TestAnInterruptedListSaysWhereToGoOn(t *testing.T) {
	o := newOperator(t, "ROLE=api", "MAX_QUEUE_SIZE=5000")
	feeding := o.start("enqueue Q - --skip 10", strings.Join(testenv.IDs("id", 9000), "\n"))
	o.sees(feeding, "no worker is alive")
	feeding.stop()
	o.ends(feeding, exitFailure, "interrupted", fmt.Sprint("--skip ", 10+o.replica.Queue().Depth))
}

func TestAWrongAddressIsNotWaitedFor(t *testing.T) {
	o := newOperator(t)
	o.replica.Kill()
	require.NotContains(t, o.expect("enqueue Q a", exitFailure, "RECALC_URL"), "Waiting")
}

func TestAListLargerThanTheQueueIsSplit(t *testing.T) {
	o := newOperator(t, "MAX_QUEUE_SIZE=60")
	ids := testenv.IDs("id", 100)
	require.Equal(t, http.StatusRequestEntityTooLarge, o.replica.Enqueue(ids...).Status)
	o.ends(o.start("enqueue Q - --json", strings.Join(ids, "\n")), 0, `"sent": 100`, `"queued": 100`)
	o.fleet.AwaitFresh(ids...)
}

func TestABackfillExpiresNothingAndALongListIsWarned(t *testing.T) {
	o := newOperator(t, "ROLE=api")
	ids := testenv.IDs("id", 1001)
	o.expect("get Q "+ids[0], 0)
	send := func(flags string) (output string, life float64) {
		output = o.ends(o.start("enqueue Q -"+flags, strings.Join(ids, "\n")), 0, "accepted 1,001 ids")
		var story status.Story
		require.NoError(t, json.Unmarshal([]byte(o.expect("inspect Q --json "+ids[0], 0)), &story))
		return output, story.Entry.TTLSeconds
	}
	output, life := send(" --background")
	require.NotContains(t, output, "Warning")
	require.Greater(t, life, 100.0)
	output, life = send("")
	require.Contains(t, output, "Warning: the stored values of these 1,001 ids expire")
	require.Less(t, life, 10.0)
}
