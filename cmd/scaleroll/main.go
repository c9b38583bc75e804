// Scaleroll is the operator's command.
package main

import (
	"os"

	"scaleroll/internal/cli"
)

func main() { os.Exit(cli.Main()) }
