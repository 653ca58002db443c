package main

func serverRows() []row { return nil }
