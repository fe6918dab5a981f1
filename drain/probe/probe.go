// Package probe asks an app how much work it has, and whether it is ready.
package probe

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
)

// byteOrderMark starts some text that was saved on Windows.
const byteOrderMark = "\ufeff"

// A Counter says how much work the app has. An error is never zero: the amount
// is then unknown.
type Counter func(ctx context.Context) (int, error)

// Exec counts by the number that a command prints.
func Exec(run func(ctx context.Context) ([]byte, error)) Counter {
	return func(ctx context.Context) (int, error) {
		output, err := run(ctx)
		if err != nil {
			return 0, err
		}
		count, err := parseCount(string(output))
		if err != nil {
			return 0, fmt.Errorf("cannot read the command's output: %w", err)
		}
		return count, nil
	}
}

// TCP returns nil if address accepts a connection.
func TCP(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func parseCount(text string) (int, error) {
	amount, err := parseAmount(text)
	return roundUp(amount), err
}

// parseAmount does not quote what is not a number, as that could be anything,
// secrets included, and errors are logged.
func parseAmount(text string) (float64, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
	amount, err := strconv.ParseFloat(text, 64)
	switch {
	case text == "":
		return 0, errors.New("expected a number, got nothing")
	case err != nil:
		return 0, fmt.Errorf("expected one number, got %d bytes of other text", len(text))
	case amount < 0 || math.IsNaN(amount) || math.IsInf(amount, 0):
		return 0, fmt.Errorf("expected a number from 0 up, got %v", amount)
	}
	return amount, nil
}

// roundUp never turns some work into none, nor a huge amount into a negative one.
func roundUp(amount float64) int { return int(min(math.Ceil(amount), math.MaxInt32)) }
