package testenv

// Release is [Trap.Deliver] without the waits, for a request that may never be
// sent or answered. One that is caught later passes at once.
func (p *Trap) Release() { close(p.release) }
