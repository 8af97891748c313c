package load_test

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/load"
)

type (
	hidden  struct{ orders, cents int }
	visible struct{ Orders int }
	tree    struct{ Children []*tree }
	// writeOnly is stored well, and would be read back as zero.
	writeOnly struct{ cents int }
)

func (w writeOnly) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]int{"cents": w.cents})
}

func refusal[T any]() error {
	_, err := load.NewCodec[T]()
	return err
}

func codec[T any](t *testing.T) load.Codec[T] {
	c, err := load.NewCodec[T]()
	require.NoError(t, err)
	return c
}

func TestATypeThatJSONWouldCutShortIsRefused(t *testing.T) {
	for i, err := range []error{
		refusal[hidden](), refusal[*hidden](), refusal[[]hidden](), refusal[map[string][2]*hidden](),
		refusal[struct{ Spend hidden }](), refusal[struct{ hidden }](), refusal[writeOnly](),
		refusal[struct{ Orders, cents int }](),
	} {
		require.ErrorContains(t, err, "is unexported", i)
	}
	require.ErrorContains(t, refusal[struct{ Done chan int }](), "no form for its chan int")

	for i, err := range []error{
		refusal[int](), refusal[any](), refusal[tree](), refusal[struct{}](), refusal[struct{ visible }](),
		refusal[struct {
			At    time.Time
			Big   *big.Int
			Addr  netip.Addr
			Raw   json.RawMessage
			Skip  hidden `json:"-"`
			cents int    `json:"-"`
			mu    sync.Mutex
			_     int
		}](),
	} {
		require.NoError(t, err, i)
	}
}

func TestWhatAnInterfaceHoldsIsCheckedAtEachValue(t *testing.T) {
	c := codec[struct{ Parts map[string]any }](t)
	encode := func(part any) load.Result {
		return c.Encode(struct{ Parts map[string]any }{map[string]any{"a": []any{nil, part}}}, nil)
	}
	require.ErrorContains(t, encode(&hidden{1, 2}).Err, "orders is unexported")
	require.JSONEq(t, `{"Parts": {"a": [null, {"Orders": 1}]}}`, string(encode(visible{1}).Value))
}

func TestALargeIntegerInsideAnInterfaceKeepsItsDigits(t *testing.T) {
	c := codec[map[string]any](t)
	value, err := c.Decode(c.Encode(map[string]any{"id": int64(9007199254740993)}, nil).Value)
	require.NoError(t, err)
	require.Equal(t, json.Number("9007199254740993"), value["id"])

	_, err = c.Decode([]byte(`{"id": 1} and more`))
	require.Error(t, err)
}

func TestNullIsAValueOnlyOfATypeThatWritesIt(t *testing.T) {
	for _, entry := range []string{"null", " null\n"} {
		require.False(t, codec[visible](t).Readable(new(load.Slot[visible]), []byte(entry)))
		require.False(t, codec[int](t).Readable(new(load.Slot[int]), []byte(entry)))
		require.True(t, codec[[]int](t).Readable(new(load.Slot[[]int]), []byte(entry)))
	}
}
