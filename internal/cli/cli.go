// Package cli holds the operator's commands. The function app never links it.
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command line, and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if New().ExecuteContext(ctx) != nil {
		return 1
	}
	return 0
}

// New returns the root command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:          "scaleroll",
		Short:        "Keep Azure VM scale sets on their newest image",
		SilenceUsage: true,
	}
	root.AddCommand(demoCommand(), simulateCommand())
	return root
}
