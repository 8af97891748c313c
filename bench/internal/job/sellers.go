package job

import (
	"encoding/json"
	"strconv"
	"time"
)

// The job on PostgreSQL: each seller's count and sum of orders.
const (
	SellerAggregate = "sellerStats"
	// SellerQuery gives the columns of a Seller, for the condition on seller_id in its %s.
	SellerQuery = "select seller_id as id, count(*) as orders, sum(cents) as revenue from orders where seller_id %s group by 1"
)

// Seller is what is stored for a seller.
type Seller struct {
	ID         int       `json:"id,string"`
	Orders     int       `json:"orders"`
	Revenue    int       `json:"revenue"`
	ComputedAt time.Time `json:"computedAt"`
}

// SellerKey is where a seller's value is stored.
func SellerKey(id int) string { return Key(SellerAggregate, strconv.Itoa(id)) }

// JSON returns the value to store, as computed now.
func (s Seller) JSON() []byte {
	s.ComputedAt = time.Now().UTC().Truncate(time.Millisecond)
	text, _ := json.Marshal(s) // numbers and a time always encode
	return text
}
