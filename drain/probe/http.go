package probe

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// HTTP counts by the reply to r: the value at a JSON pointer, the sum of a
// Prometheus metric or, given neither, the whole body as a number.
func HTTP(r Request, pointer, metric string) (Counter, error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	read, err := newReader(pointer, metric)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (int, error) {
		body, err := r.Do(ctx, nil)
		if err != nil {
			return 0, err
		}
		count, err := read(strings.TrimPrefix(string(body), byteOrderMark))
		if err != nil {
			return 0, fmt.Errorf("cannot read the reply from %s: %w", r.safeURL(), err)
		}
		return count, nil
	}, nil
}

func newReader(pointer, metric string) (func(body string) (int, error), error) {
	switch {
	case pointer != "" && metric != "":
		return nil, errors.New("give a pointer or a metric, not both")
	case pointer != "":
		p, err := parsePointer(pointer)
		return p.count, err
	case metric != "":
		s, err := parseSelector(metric)
		return s.count, err
	default:
		return parseCount, nil
	}
}
