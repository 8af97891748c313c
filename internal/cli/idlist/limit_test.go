package idlist

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReadingStopsAfterMaxLines(t *testing.T) {
	l := newList(strings.NewReader("last\nover\n"), Options{})
	l.number = MaxLines - 1
	require.True(t, l.next())
	require.False(t, l.next())
	_, err := l.result()
	require.ErrorContains(t, err, "over 20 million lines")
}
