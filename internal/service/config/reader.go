package config

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is far above any secret or bundle of certificates.
const maxFileBytes = 4 << 20

// reader reads settings and gathers their faults. After a fault it returns the
// default, so that the other settings can still be checked.
type reader struct {
	env     Env
	faults  []string
	faulty  []string // the names in faults
	secrets []string // the names whose values are never shown
}

func (r *reader) err() error {
	switch len(r.faults) {
	case 0:
		return nil
	case 1:
		return errors.New(r.faults[0])
	}
	return fmt.Errorf("the settings have %d faults:\n  %s", len(r.faults), strings.Join(r.faults, "\n  "))
}

// fault records the first thing wrong with a setting.
func (r *reader) fault(name, format string, args ...any) {
	if r.failed(name) {
		return
	}
	subject := fmt.Sprintf("%s=%.200q", name, r.text(name))
	if slices.Contains(r.secrets, name) {
		subject = name
	}
	if r.text(name)+r.text(name+"_FILE") == "" {
		subject = name + " is not set"
	}
	r.faulty = append(r.faulty, name)
	r.faults = append(r.faults, subject+": "+fmt.Sprintf(format, args...))
}

func (r *reader) failed(name string) bool {
	return slices.Contains(r.faulty, name) || slices.Contains(r.faulty, name+"_FILE")
}

// text returns a setting without the padding that an env file may leave around it.
func (r *reader) text(name string) string {
	value, _ := r.env(name)
	return strings.TrimSpace(value)
}

// secret returns a setting exactly as given, or the text of the file that NAME_FILE names.
func (r *reader) secret(name string) string {
	value := r.padded(name)
	if file := name + "_FILE"; r.text(file) != "" && value != strings.Trim(value, " \t\r\n") {
		r.fault(file, "the text starts or ends with a blank, which may or may not be part of the secret; remove it, or set %s itself", name)
	}
	return value
}

// url is secret for a value that padding cannot be part of.
func (r *reader) url(name string) string { return strings.TrimSpace(r.padded(name)) }

func (r *reader) padded(name string) string {
	r.secrets = append(r.secrets, name)
	value, _ := r.env(name)
	file := name + "_FILE"
	if r.text(file) == "" {
		return value
	}
	if value != "" {
		r.fault(file, "%s is set too; keep one of them", name)
		return value
	}
	value = strings.TrimRight(string(r.textFile(file)), "\r\n")
	if strings.TrimSpace(value) == "" {
		r.fault(file, "the file is empty; put the value of %s in it", name)
	}
	return value
}

// textFile returns the text of the file that a setting names.
func (r *reader) textFile(name string) []byte {
	text, err := readText(r.text(name))
	if err != nil {
		r.fault(name, "%v; give the path of a readable file", err)
	}
	return text
}

// readText reads a file as UTF-8, or as its byte-order mark says.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("the file is over %d MiB", maxFileBytes>>20)
	}
	return text, err
}

func (r *reader) integer(name string, fallback, least, most int) int {
	if r.text(name) == "" {
		return fallback
	}
	n, err := strconv.Atoi(r.text(name))
	if err != nil || n < least || n > most {
		r.fault(name, "use a whole number from %d to %d", least, most)
		return fallback
	}
	return n
}

func (r *reader) wholeSeconds(name string, fallback, most time.Duration) time.Duration {
	return time.Duration(r.integer(name, int(fallback.Seconds()), 1, int(most.Seconds()))) * time.Second
}

func (r *reader) seconds(name string, fallback, least, most time.Duration) time.Duration {
	if r.text(name) == "" {
		return fallback
	}
	n, err := strconv.ParseFloat(r.text(name), 64)
	if inRange := n >= least.Seconds() && n <= most.Seconds(); err != nil || !inRange { // NaN is in no range
		r.fault(name, "use a number of seconds from %g to %.0f, without a unit", least.Seconds(), most.Seconds())
		return fallback
	}
	return time.Duration(n * float64(time.Second)).Round(time.Millisecond)
}

// choice returns one of options, in any case. The first is the default.
func (r *reader) choice[T ~string](name string, options ...T) T {
	value := T(strings.ToLower(r.text(name)))
	if slices.Contains(options, value) {
		return value
	}
	if value != "" {
		r.fault(name, "use one of %q", options)
	}
	return options[0]
}

// httpURL treats its setting as a secret if it has room for a login or a query.
func (r *reader) httpURL(name string) string {
	text := r.url(name)
	if text == r.text(name) && !strings.ContainsAny(text, "@?") {
		r.secrets = slices.DeleteFunc(r.secrets, func(secret string) bool { return secret == name })
	}
	if u, err := url.Parse(text); text != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "") {
		r.fault(name, "use a URL that starts with http:// or https:// and names a host")
		return ""
	}
	return text
}

// label returns a name that is fit for a header.
func (r *reader) label(name string) string {
	text := r.text(name)
	if len(text) > 253 || strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }) {
		r.fault(name, "use up to 253 printable ASCII characters")
		return ""
	}
	return text
}
