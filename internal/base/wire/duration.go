package wire

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// ParseDuration reads "30s", "2m" or a number of seconds such as "30" or "-1".
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		if math.Abs(seconds) < math.MaxInt64/float64(time.Second) { // false for NaN too
			return time.Duration(seconds * float64(time.Second)), nil
		}
	} else if d, err := time.ParseDuration(strings.ToLower(text)); err == nil {
		return d, nil
	}
	return 0, fmt.Errorf("%q is not a duration: write 30s, 2m or a number of seconds", text)
}

// Duration is a time.Duration that JSON spells as ParseDuration reads it.
type Duration time.Duration

// UnmarshalJSON accepts a string or a number of seconds.
func (d *Duration) UnmarshalJSON(data []byte) error {
	text := string(data)
	if text == "null" {
		return nil
	}
	if strings.HasPrefix(text, `"`) {
		if err := json.Unmarshal(data, &text); err != nil {
			return err
		}
	}
	parsed, err := ParseDuration(text)
	*d = Duration(parsed)
	return err
}

// MarshalJSON writes a number of seconds.
func (d Duration) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, time.Duration(d).Seconds(), 'f', -1, 64), nil
}
