// Package logging keeps what is no fault out of the controller's errors.
package logging

import (
	"github.com/go-logr/logr"

	"github.com/serin-dev/serin/internal/kube"
)

// Calm logs a write that was refused because its namespace is being deleted at
// the debug level. Reconcilers and the event recorder log each one as an error.
func Calm(logger logr.Logger) logr.Logger {
	return logger.WithSink(calm{logger.WithCallDepth(1).GetSink()})
}

type calm struct{ logr.LogSink }

// Info is written out so that it adds one frame to the stack, as Error does.
func (c calm) Info(level int, message string, values ...any) {
	c.LogSink.Info(level, message, values...)
}

func (c calm) Error(err error, message string, values ...any) {
	if kube.IsTerminating(err) {
		c.LogSink.Info(1, message, "error", err.Error())
		return
	}
	c.LogSink.Error(err, message, values...)
}

func (c calm) WithValues(values ...any) logr.LogSink { return calm{c.LogSink.WithValues(values...)} }

func (c calm) WithName(name string) logr.LogSink { return calm{c.LogSink.WithName(name)} }

func (c calm) WithCallDepth(depth int) logr.LogSink {
	if sink, ok := c.LogSink.(logr.CallDepthLogSink); ok {
		return calm{sink.WithCallDepth(depth)}
	}
	return c
}
