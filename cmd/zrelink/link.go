package main

func linkCommands() []subcommand { return nil }
