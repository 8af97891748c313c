package source

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"
)

// The source shares its cores with the contenders, so it speaks just enough
// HTTP for their GETs, at a fraction of net/http's cost. Anything else, or a
// call without a token, ends the connection.

var (
	dataOpens  = []byte(`{"data":[`)
	dataCloses = []byte(`],"error":null}`)
	comma      = []byte(",")
)

func (s *Source) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		go (&session{Source: s, conn: conn, in: bufio.NewReaderSize(conn, 16<<10)}).serve()
	}
}

// session is one connection, with buffers that its requests reuse.
type session struct {
	*Source
	conn net.Conn
	in   *bufio.Reader

	target, head, built []byte
	ids                 []int
	rows                []*variant
}

func (c *session) serve() {
	defer c.conn.Close()
	for c.readRequest() {
		rows, end, ok := c.answer()
		if !ok {
			return
		}
		time.Sleep(c.cfg.Delay)
		c.head = append(c.head[:0], "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: "...)
		c.head = strconv.AppendInt(c.head, int64(len(dataOpens)+len(rows)+len(end)), 10)
		c.head = append(append(c.head, "\r\n\r\n"...), dataOpens...)
		if _, err := (&net.Buffers{c.head, rows, end}).WriteTo(c.conn); err != nil {
			return
		}
	}
}

func (c *session) readRequest() bool {
	line, err := c.in.ReadSlice('\n')
	rest, isGet := bytes.CutPrefix(line, []byte("GET "))
	target, _, _ := bytes.Cut(rest, []byte(" "))
	c.target = append(c.target[:0], target...)
	hasToken := false
	for err == nil && len(line) > len("\r\n") {
		line, err = c.in.ReadSlice('\n')
		hasToken = hasToken || bytes.Contains(line, []byte(": Bearer "))
	}
	return err == nil && isGet && hasToken
}

// answer returns the members of the reply's array, and all that follows them.
func (c *session) answer() (rows, end []byte, ok bool) {
	if string(c.target) == "/v1/categories" {
		return c.listing(), dataCloses, true
	}
	query, ok := bytes.CutPrefix(c.target, []byte("/v1/products?category="))
	bulk := false
	if !ok {
		query, bulk = bytes.CutPrefix(c.target, []byte("/v1/products?categories="))
	}
	ids, pageText, _ := bytes.Cut(query, []byte("&page="))
	page, pages := 0, len(c.variants[0].pages)
	if len(pageText) > 0 {
		page, _ = strconv.Atoi(string(pageText))
	}
	c.ids = c.ids[:0]
	for id := range bytes.SplitSeq(ids, comma) {
		n, ok := number(id)
		if !ok || page < 0 || page >= pages {
			return nil, nil, false
		}
		c.ids = append(c.ids, n)
	}

	switch c.rows = c.read(c.rows[:0], c.ids, page == pages-1); {
	case len(c.rows) == 0:
		_, _ = io.Copy(io.Discard, c.in) // until the client has gone
		return nil, nil, false
	case bulk:
		return c.bulk(ids), dataCloses, true
	case page < pages-1:
		c.built = fmt.Appendf(c.built[:0], `],"links":{"next":"/v1/products?category=%s&page=%d"}}`, ids, page+1)
		return c.rows[0].pages[page], c.built, true
	case pages > 1:
		return c.rows[0].pages[page], []byte(`],"links":{"next":null}}`), true
	}
	return c.rows[0].pages[0], dataCloses, true
}

func (c *session) bulk(ids []byte) []byte {
	c.built = c.built[:0]
	for i, id := range bytes.Split(ids, comma) {
		c.built = append(c.built, ',')
		for j, piece := range c.rows[i].pieces {
			if j > 0 {
				c.built = append(c.built, id...)
			}
			c.built = append(c.built, piece...)
		}
	}
	return c.built[1:]
}

func (c *session) listing() []byte {
	c.built = c.built[:0]
	for n := range c.cfg.Listed {
		c.built = fmt.Appendf(c.built, `,"%s"`, ID(n))
	}
	return bytes.TrimPrefix(c.built, comma)
}
