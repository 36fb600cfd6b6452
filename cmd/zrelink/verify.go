package main

func verifyCommands() []subcommand { return nil }
