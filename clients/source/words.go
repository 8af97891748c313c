package source

import "strings"

// role is what a key of an envelope, or a header, says about the rows.
type role int

const (
	failure      role = iota + 1 // content here is an error
	success                      // false is an error
	outcome                      // "error" or "fail" is an error
	incomplete                   // true: rows are missing, and no page has them
	hasMore                      // true: pages follow
	isLast                       // false: pages follow
	lastPage                     // likewise, or the number of the last page
	nextPage                     // a link, cursor or page number; empty on the last page
	cursor                       // likewise, but perhaps the present page's own
	offset                       // a cursor if it starts with a letter, as Airtable's does
	total                        // rows on all pages, or perhaps on this one
	firmTotal                    // rows on all pages
	pageCount                    // pages in all
	pageSize                     // most rows on one page
	section                      // an object about paging
	contentRange                 // 0-24/319
)

type word struct {
	role role
	// anywhere marks a word that can mean nothing else. The others count only
	// beside the rows and in sections.
	anywhere bool
}

// words holds keys in lower case, without punctuation.
var words = func() map[string]word {
	words := map[string]word{}
	for _, group := range []struct {
		word
		keys string
	}{
		{word{failure, false}, "error errors odataerror errormessage errormessages"},
		{word{success, false}, "ok success"},
		{word{outcome, false}, "status"},
		{word{incomplete, true}, "incompleteresults incompletesearch"},
		{word{incomplete, false}, "timedout partial ispartial"},
		{word{hasMore, true}, "hasmore hasmoreresults hasmorepages hasmoreitems hasnext hasnextpage moreresults morerecords moreitemsincollection istruncated exceededtransferlimit"},
		{word{hasMore, false}, "more truncated"},
		{word{isLast, true}, "islastpage"},
		{word{isLast, false}, "last islast done endofstream"},
		{word{lastPage, false}, "lastpage"},
		{word{nextPage, true}, "nextpage nextpageurl nextpageuri nextpagelink nextpagetoken nextpagecursor nextcursor nexttoken nextlink odatanextlink " +
			"nextrecordsurl nextoffset nextmarker nextcontinuationtoken continuationtoken lastevaluatedkey"},
		{word{nextPage, false}, "next nexturl nexturi nexthref nextkey nextstart hydranext continuation continue"},
		{word{cursor, false}, "cursor after aftercursor endcursor scrollid"},
		{word{offset, false}, "offset"},
		{word{total, false}, "total count items"},
		{word{firmTotal, true}, "totalelements totalresults totalrecords totalentries totalrows totalhits totaldocs odatacount hydratotalitems numfound nbhits"},
		{word{firmTotal, false}, "totalcount totalitems totalsize"},
		{word{pageCount, true}, "totalpages nbpages"},
		{word{pageCount, false}, "pages pagecount numpages"},
		{word{pageSize, false}, "limit perpage pagesize maxresults"},
		{word{section, false}, "meta metadata responsemetadata links link paging pagination page pageinfo pager info resultinfo cursors hydraview additionaldata"},
	} {
		for key := range strings.FieldsSeq(group.keys) {
			words[key] = group.word
		}
	}
	return words
}()

// wordOf looks a key up, so that has_more, hasMore and Has-More are one word.
func wordOf(key []byte) word {
	var buffer [32]byte
	letters := buffer[:0]
	for _, c := range key {
		if len(letters) == len(buffer) {
			return word{}
		}
		if lower := c | 0x20; lower-'a' < 26 {
			letters = append(letters, lower)
		} else if c-'0' <= 9 || c >= 0x80 {
			return word{}
		}
	}
	return words[string(letters)]
}

var headerRoles = map[string]role{
	"Content-Range":            contentRange,
	"X-Total-Count":            firmTotal,
	"X-Total":                  firmTotal,
	"Total-Count":              firmTotal,
	"X-Wp-Total":               firmTotal,
	"X-Pagination-Total-Count": firmTotal,
	"X-Total-Pages":            pageCount,
	"X-Wp-Totalpages":          pageCount,
	"X-Pagination-Page-Count":  pageCount,
	"X-Next-Page":              nextPage,
	"X-Next-Cursor":            nextPage,
	"X-Ms-Continuation":        nextPage,
}
