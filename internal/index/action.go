package index

// Action returns an entry's action, and its time in microseconds.
func (e Entry) Action() (action string, micros int64) {
	micros, name, _ := e.split()
	return string(name), micros
}
