package queue

// A Line is writes in the order of their Seq. Most join at the back and leave at the front, which
// costs the same at any length.
type Line []*Write

// search is the index of the first write at or after seq.
func (l Line) search(seq int64) int {
	low, high := 0, len(l)
	for low < high {
		if middle := (low + high) / 2; l[middle].Seq < seq {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// After is the part of the line behind seq. It is good until the line changes.
func (l Line) After(seq int64) Line { return l[l.search(seq+1):] }

// Before is the part of the line ahead of seq. It is good until the line changes.
func (l Line) Before(seq int64) Line { return l[:l.search(seq)] }

func (l Line) Has(w *Write) bool { return l.After(w.Seq-1).first() == w }

// Copy is for walking a line that may change meanwhile.
func (l Line) Copy() Line { return append(Line(nil), l...) }

// With adds a write, unless it is there.
func (l Line) With(w *Write) Line {
	i := l.search(w.Seq)
	if i < len(l) && l[i] == w {
		return l
	}
	l = append(l, nil)
	copy(l[i+1:], l[i:])
	l[i] = w
	return l
}

// Without drops a write, if it is there.
func (l Line) Without(w *Write) Line {
	i := l.search(w.Seq)
	switch {
	case i == len(l) || l[i] != w:
		return l
	case i < len(l)/2:
		copy(l[1:], l[:i])
		l[0] = nil
		return l[1:]
	}
	copy(l[i:], l[i+1:])
	l[len(l)-1] = nil
	return l[:len(l)-1]
}

func (l Line) set(w *Write, member bool) Line {
	if member {
		return l.With(w)
	}
	return l.Without(w)
}

// lines are Lines by name. Empty ones take no room.
type lines map[string]Line

func (m lines) set(name string, w *Write, member bool) {
	if line := m[name].set(w, member); len(line) > 0 {
		m[name] = line
	} else {
		delete(m, name)
	}
}

func (l Line) first() *Write {
	if len(l) == 0 {
		return nil
	}
	return l[0]
}
