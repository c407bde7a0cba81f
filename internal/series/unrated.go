package series

// Miss reports whether a counter rose mostly in time that has no rate: even the highest
// known rate, held for all of ns, would not give half of the increase. Its mean and peak are then unknown.
func (r *Rates) Miss(increase, ns float64) bool { return 2*r.Max()*ns/1e9 < increase }
