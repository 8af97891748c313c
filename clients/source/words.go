package source

import "strings"

// meaning is the set of the kinds of word in a key or a header's name. Names are
// judged by their words, so has_more, hasMoreItems and X-More-Available are one sign.
type meaning uint32

const (
	fault   meaning = 1 << iota // error
	failed                      // failed, errors
	partial                     // incomplete
	more                        // more, truncated
	next                        // next
	good                        // ok, successful
	done                        // complete
	last                        // last, end
	cursor                      // cursor, after
	offset                      // offset
	token                       // token, which may be a credential
	total                       // total, found
	count                       // count
	paged                       // page
	pages                       // pages
	size                        // size
	limit                       // limit, per
	state                       // status, code
	message                     // message
	section                     // meta, links
	noun                        // results
	query                       // query, whose count is not one of rows
	filler                      // has, is
	mute                        // a word after which the others mean something else: rate, previous
	unknown                     // any other word
	strange                     // two or more of its words are unknown
	several                     // the name has two words or more
)

var words = func() map[string]meaning {
	words := map[string]meaning{}
	for kind, list := range map[meaning]string{
		fault:           "error err errno fault exception",
		failed:          "failed failure failures",
		fault | failed:  "errors faults exceptions",
		partial:         "partial partially incomplete timed timedout terminated aborted interrupted degraded unreachable unprocessed",
		partial | limit: "timeout",
		more:            "more truncated exceeded reached capped limited omitted dropped missing unavailable overflow remaining",
		next:            "next continue resumption",
		next | cursor:   "continuation evaluated",
		good:            "ok success successful succeeded responded",
		done:            "done complete completed finished exhaustive eof",
		last:            "last end final",
		cursor:          "cursor after scroll bookmark locator marker",
		cursor | offset: "offset",
		token:           "token",
		total:           "total found hits matches matched",
		count:           "count num nb items",
		paged:           "page",
		pages:           "pages",
		size:            "size",
		limit:           "limit per max",
		state:           "status state code stat outcome",
		state | noun:    "result",
		message:         "message messages msg detail reason description note notice warning warnings",
		section:         "meta metadata link links paging pagination pageable pager info information cursors view additional shards clusters",
		noun:            "results records rows entries elements docs documents resources objects",
		query:           "query",
		filler:          "has have is was are any all of in out early available exists url uri href key id index start batch number item record row data collection stream response search transfer return ret odata hydra x ms wp",
		mute:            "rate ratelimit quota credits requests calls usage previous prev before allow ignore include no not sync",
	} {
		for word := range strings.FieldsSeq(list) {
			words[word] = kind
		}
	}
	return words
}()

// meaningOf splits a name at punctuation and where lower case turns to upper. In
// a reply whose rows are at /orders, rowsName makes "order" and "orders" known words.
func meaningOf[Name string | []byte](name Name, rowsName string) (m meaning) {
	var buffer [32]byte
	word := buffer[:0]
	for i := 0; i <= len(name); i++ {
		var c byte
		if i < len(name) {
			c = name[i]
		}
		letter := (c|0x20)-'a' < 26 || c-'0' <= 9 || c >= 0x80
		if len(word) > 0 && (!letter || (c-'A' < 26 && name[i-1]-'a' < 26)) {
			if m != 0 {
				m |= several
			}
			switch kind := kindOf(word); {
			case kind != unknown:
				m |= kind
			case strings.TrimSuffix(rowsName, "s") == strings.TrimSuffix(string(word), "s"):
				m |= filler
			case m.has(unknown):
				m |= strange
			default:
				m |= unknown
			}
			word = word[:0]
		}
		if letter && len(word) < len(buffer) {
			word = append(word, c|0x20)
		}
	}
	return m
}

// kindOf knows one word, or two or three that are run together, as in continuationtoken.
func kindOf(word []byte) meaning {
	if kind := words[string(word)]; kind != 0 {
		return kind
	}
	for cut := 2; cut < min(len(word)-1, len("continuation")+1); cut++ {
		if first := words[string(word[:cut])]; first != 0 {
			if rest := kindOf(word[cut:]); rest != unknown {
				return first | rest | several
			}
		}
	}
	return unknown
}

// has reports whether the name has a word of any of the kinds.
func (m meaning) has(kinds meaning) bool { return m&kinds != 0 }

// telling reports whether the name has a word that can be a sign.
func (m meaning) telling() bool { return m.has(^(unknown | strange | several | filler | query | noun)) }

// plain reports whether every word of the name is known.
func (m meaning) plain() bool { return !m.has(unknown) }
