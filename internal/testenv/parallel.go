package testenv

import (
	"flag"
	"strconv"
)

// Overlap lets n parallel tests run at once, rather than one for each core. It
// is for the TestMain of a package whose tests mostly wait. -parallel overrides it.
func Overlap(n int) {
	if err := flag.Set("test.parallel", strconv.Itoa(n)); err != nil {
		panic(err)
	}
}
