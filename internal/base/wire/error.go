// Package wire holds what every part of the local API agrees on: its errors,
// its durations and how a request is decoded.
package wire

import (
	"errors"
	"fmt"
	"net/http"
)

// Code tells a caller why an operation failed. The values are public contract.
type Code string

// The error codes of the local API.
const (
	Locked      Code = "locked"
	Timeout     Code = "timeout"
	Deadlock    Code = "deadlock"
	Duplicate   Code = "duplicate"
	Conflict    Code = "conflict"
	NotHolder   Code = "not_holder"
	LockLost    Code = "lock_lost"
	NotFound    Code = "not_found"
	Suspended   Code = "suspended"
	Unavailable Code = "unavailable"
	Invalid     Code = "invalid"
	TooLarge    Code = "too_large"
)

// HTTPStatus is the status that carries c in the HTTP framing.
func (c Code) HTTPStatus() int {
	switch c {
	case Locked, Timeout, Deadlock, Duplicate, Conflict, NotHolder, LockLost:
		return http.StatusConflict
	case NotFound:
		return http.StatusNotFound
	case Invalid:
		return http.StatusBadRequest
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	default:
		return http.StatusServiceUnavailable
	}
}

// Error is a failed operation as its caller sees it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error with a formatted message.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Missing refuses a request that lacks a field.
func Missing(field string) error { return Errorf(Invalid, "field %q is missing or empty", field) }

// AsError gives err the shape of an API error. One that has no code of its
// own is Unavailable.
func AsError(err error) *Error {
	code := Unavailable
	if coded, ok := errors.AsType[*Error](err); ok {
		code = coded.Code
	}
	return &Error{Code: code, Message: err.Error()}
}
