package api

import (
	"context"
	"net"
	"net/http"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

type slotKey struct{}

func withSlot(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, slotKey{}, conn.(*connlimit.Conn).Slot)
}

// occupy keeps r's connection from being shed until the slot's End.
func occupy(r *http.Request) *connlimit.Slot {
	slot := r.Context().Value(slotKey{}).(*connlimit.Slot)
	if !slot.Begin() {
		panic(http.ErrAbortHandler) // it has just been shed
	}
	return slot
}

// waitsForOthers tells whether an operation can last as long as another client likes.
func waitsForOthers(op string) bool {
	return op == "lock/acquire" || op == "directory/lock" || op == "job/watch"
}

// stay is for a connection that may be busy for long. Those have a limit of
// their own, so that `status` and a lock's release always get through. Past it,
// stay refuses the request and returns false.
func stay(w http.ResponseWriter, r *http.Request, slot *connlimit.Slot) bool {
	err := slot.Become(r.Context(), connlimit.Lasting)
	if err != nil {
		w.Header().Set("Connection", "close")
		_ = respond(w, nil, wire.Errorf(wire.Unavailable, "too many clients are connected to the supervisor: %v", err))
	}
	return err == nil
}

// lasting is for a route that keeps its connection busy throughout.
func lasting(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		slot := occupy(r)
		defer slot.End()
		if stay(w, r, slot) {
			serve(w, r)
		}
	}
}
