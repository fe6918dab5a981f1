package machine

import (
	"encoding/json"
	"strings"
)

// patched applies a JSON merge patch (RFC 7396). Numbers keep their digits.
func patched(target, patch string) (string, error) {
	if merged, ok := spliced(target, patch); ok {
		return merged, nil
	}
	return reencoded(target, patch)
}

// reencoded defines the bytes of a patched value, on which all members must agree.
func reencoded(target, patch string) (string, error) {
	var values [2]any
	for i, text := range [...]string{target, patch} {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&values[i]); err != nil {
			return "", err
		}
	}
	var merged strings.Builder
	encoder := json.NewEncoder(&merged)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(merge(values[0], values[1]))
	return strings.TrimSuffix(merged.String(), "\n"), err
}

func merge(target, patch any) any {
	changes, isObject := patch.(map[string]any)
	if !isObject {
		return patch
	}
	fields, isObject := target.(map[string]any)
	if !isObject {
		fields = map[string]any{}
	}
	for field, change := range changes {
		if change == nil {
			delete(fields, field)
		} else {
			fields[field] = merge(fields[field], change)
		}
	}
	return fields
}
