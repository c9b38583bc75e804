// Handler is scaleroll's Azure Functions custom handler.
package main

import (
	"os"

	"scaleroll/internal/app"
)

func main() {
	app.Serve()
	os.Exit(1) // after exit code 0, the host would not start the handler again
}
