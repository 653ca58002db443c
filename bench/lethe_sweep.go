package main

func sweepRows() []row { return nil }
