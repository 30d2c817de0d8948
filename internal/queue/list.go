package queue

// A List is writes in the order of their Seq. Most join at the back and leave at the front, which
// costs the same at any length.
type List []*Write

// search is the index of the first write at or after seq.
func (l List) search(seq int64) int {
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

// After is the part of the list behind seq. It is valid until the list changes.
func (l List) After(seq int64) List { return l[l.search(seq+1):] }

// Before is the part of the list ahead of seq. It is valid until the list changes.
func (l List) Before(seq int64) List { return l[:l.search(seq)] }

func (l List) Contains(w *Write) bool { return l.After(w.Seq-1).First() == w }

// Copy returns a snapshot, for iterating while the list changes.
func (l List) Copy() List { return append(List(nil), l...) }

// With adds a write, unless it is there.
func (l List) With(w *Write) List {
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
func (l List) Without(w *Write) List {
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

func (l List) set(w *Write, member bool) List {
	if member {
		return l.With(w)
	}
	return l.Without(w)
}

// lists are Lists by name. Empty ones are removed from the map.
type lists map[string]List

func (m lists) set(name string, w *Write, member bool) {
	if list := m[name].set(w, member); len(list) > 0 {
		m[name] = list
	} else {
		delete(m, name)
	}
}

// First is nil for an empty list.
func (l List) First() *Write {
	if len(l) == 0 {
		return nil
	}
	return l[0]
}
