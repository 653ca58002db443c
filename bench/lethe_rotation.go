package main

func rotationRows() []row { return nil }
