package results

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

const (
	chartWidth  = 880
	margin      = 20
	panelWidth  = 420
	panelHeight = 104
	labelWidth  = 56
	longestBar  = 240
	barPitch    = 19
)

// The chart paints its own background, so it is readable even on a page whose
// theme is not the system's.
const chartStyle = `<style>
svg{font:12px system-ui,sans-serif;--page:#fff;--text:#1f2328;--soft:#59636e;--own:#0969da;--peer:#afb8c1}
@media(prefers-color-scheme:dark){svg{--page:#0d1117;--text:#f0f6fc;--soft:#9198a1;--own:#4493f8;--peer:#4d5560}}
text{fill:var(--text)}.page{fill:var(--page)}.soft{fill:var(--soft)}.own{fill:var(--own)}.peer{fill:var(--peer)}
.title{font-size:13px;font-weight:600}
</style>`

// Chart draws a panel for the first figure of each headline workload, each to its
// own scale. It returns "" if there is none.
func (run *Run) Chart() string {
	var b strings.Builder
	panels := 0
	for _, w := range run.group(Headline) {
		for _, row := range w.Rows {
			if row.Name == "" {
				fmt.Fprintf(&b, `<g transform="translate(%d %d)">`+"\n", margin+panels%2*(panelWidth+margin/2), margin+panels/2*panelHeight)
				row.draw(&b, w.Title)
				b.WriteString("</g>\n")
				panels++
			}
		}
	}
	if panels == 0 {
		return ""
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>recalc beside asynq and BullMQ</title>
%s
<rect class="page" width="100%%" height="100%%" rx="6"/>
%s</svg>
`, chartWidth, margin+(panels+1)/2*panelHeight, chartStyle, b.String())
}

func (r *Row) draw(b *strings.Builder, title string) {
	unit := r.Unit
	if r.Less {
		unit += ", less is better"
	}
	fmt.Fprintf(b, `<text y="12"><tspan class="title">%s</tspan><tspan class="soft" dx="8">%s</tspan></text>`+"\n",
		html.EscapeString(title), html.EscapeString(unit))

	shown := slices.DeleteFunc(append([]Contender{Recalc}, peers...), func(c Contender) bool { return len(r.Samples[c]) == 0 })
	largest := 0.0
	for _, c := range shown {
		largest = max(largest, Median(r.Samples[c]))
	}
	for i, c := range shown {
		y, length := 24+i*barPitch, max(Median(r.Samples[c])/largest*longestBar, 1)
		class, ratio := "peer", ""
		if c == Recalc {
			class, ratio = "own", r.ratioCell()
		}
		fmt.Fprintf(b, `<text class="soft" y="%d">%s</text><rect class="%s" x="%d" y="%d" width="%.1f" height="14" rx="2"/>`,
			y+11, titles[c], class, labelWidth, y, length)
		fmt.Fprintf(b, `<text x="%.1f" y="%d">%s<tspan class="own title" dx="8">%s</tspan></text>`+"\n",
			labelWidth+length+6, y+11, r.cell(c), ratio)
	}
}
