// Command lethe imports, searches, erases, prunes and verifies audit logs.
package main

import "github.com/lethe/lethe/command"

func main() { command.Main(command.Options{Name: "lethe"}) }
