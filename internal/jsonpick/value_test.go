package jsonpick

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhiteSpaceInAnyPlaceIsCompactedAsTheStandardLibraryDoes(t *testing.T) {
	for _, doc := range []string{`{"a b":["c d",1,{"e":null}],"f":true}`, `"a b"`, `12`, `[]`} {
		for _, space := range []string{" ", "  ", "\n", "\t", "\r", " \n "} {
			for i := range len(doc) + 1 {
				spaced := []byte(doc[:i] + space + doc[i:])
				var want bytes.Buffer
				if json.Compact(&want, spaced) == nil {
					require.Equal(t, want.String(), string(AppendCompact(nil, spaced)))
				}
			}
		}
	}
}
