package main

func directoryRows() []row { return nil }
