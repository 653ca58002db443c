package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// command is the built command on the trial's store.
func (t *trial) command(ctx context.Context, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, t.Command, append(arguments, "--data", t.Dir)...)
	// No variable and no lethe.yaml may lead it to a real store.
	if command.Dir, command.Env = t.Dir, []string{"TMPDIR=" + os.TempDir()}; t.Database != "" {
		command.Env = append(command.Env, "LETHE_DATABASE="+t.Database)
	}
	return command
}

// runCommand gives count the command's JSON, and also returns the command's memory in MiB.
func (t *trial) runCommand(ctx context.Context, count func(io.Reader) (int64, error), arguments ...string) (int64, float64, error) {
	command := t.command(ctx, append(arguments, "--json")...)
	command.Stderr = os.Stderr
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return 0, 0, err
	}
	counted, err := count(output)
	if err = cmp.Or(command.Wait(), err); err != nil {
		return 0, 0, err
	}
	return counted, peakOf(command), nil
}

func peakOf(ended *exec.Cmd) float64 { return peakMiB(ended.ProcessState.SysUsage().(*syscall.Rusage)) }
