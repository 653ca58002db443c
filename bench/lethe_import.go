package main

func importRows() []row { return nil }
