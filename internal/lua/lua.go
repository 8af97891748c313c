// Package lua prepares the scripts that the store runs.
package lua

import (
	"strings"

	"github.com/redis/go-redis/v9"
)

// Script is a Lua script, run by its hash wherever the server knows it.
type Script struct{ Body, Hash string }

// New joins the parts into one script. Comment lines and indentation are not
// sent; line numbers in errors still count them.
func New(parts ...string) *Script {
	var body strings.Builder
	for line := range strings.Lines(strings.Join(parts, "")) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "--") {
			body.WriteString(line)
		}
		body.WriteByte('\n')
	}
	return &Script{body.String(), redis.NewScript(body.String()).Hash()}
}
