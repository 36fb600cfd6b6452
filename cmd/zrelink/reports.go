package main

func reportCommands() []subcommand { return nil }
