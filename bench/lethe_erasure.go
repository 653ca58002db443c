package main

func erasureRows() []row { return nil }
