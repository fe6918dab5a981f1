package store

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const (
	// shortListing is how many things are listed in turn with the other replies.
	shortListing = 2000
	// maxSorting listings are sorted at a time, and maxListings may wait for that.
	maxSorting  = 2
	maxListings = 1000
	// maxKept listings are kept for their further pages, each for keptTime after its last use.
	maxKept  = 4
	keptTime = 30 * time.Second
)

var errListings = wire.Errorf(wire.Unavailable, "%d long listings are waiting already", maxListings)

// A lister makes listings without keeping the machine's lock.
type lister struct {
	*proposer
	sorting  chan struct{} // a place for each listing that is being sorted
	kept     keptListings
	listings int // the long ones that are yet to be answered
}

// A position orders the items of a listing, and stays the same from one to the next.
type position struct {
	Number int64  `json:"n,omitempty"`
	Text   string `json:"t,omitempty"`
}

func (p position) compare(other position) int {
	if p.Number != other.Number {
		return cmp.Compare(p.Number, other.Number)
	}
	return strings.Compare(p.Text, other.Text)
}

// A listing is items of one moment, in order. It never changes.
type listing struct {
	len      int
	total    int // more than len, if only the first were asked for
	position func(i int) position
	rows     func(i int, yield func(row any))
}

func sortedListing[T any](items []T, positionOf func(*T) position, row func(*T) any) listing {
	sort.Slice(items, func(i, j int) bool { return positionOf(&items[i]).compare(positionOf(&items[j])) < 0 })
	return listing{
		len: len(items), total: len(items),
		position: func(i int) position { return positionOf(&items[i]) },
		rows:     func(i int, yield func(any)) { yield(row(&items[i])) },
	}
}

// A query is something that can be listed.
type query struct {
	name string // the same for queries that list the same
	// size is about how much there is to list. Only answerPage needs it, and holds mu.
	size func() int
	// view is called with mu held, and takes no more than a flat copy. What it
	// returns is called once, without mu, and may stop at limit items unless that is 0.
	view func() func(limit int) listing
}

// A cursor says where a walk by pages has got to. It needs nothing that the
// store keeps, so it never expires.
type cursor struct {
	Store string   `json:"s"`
	Began uint64   `json:"b"` // among that store's ids
	Query string   `json:"q"`
	After position `json:"a"`
	// Prefix stands for the mark of a prefix lock's key, which JSON cannot hold.
	Prefix bool `json:"p,omitempty"`
}

func (c cursor) String() string {
	c.After.Text, c.Prefix = machine.CutPrefixKey(c.After.Text)
	encoded, _ := json.Marshal(c) // texts and numbers always encode
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// A pageRequest with neither field asks for everything.
type pageRequest struct {
	Limit  int     `json:"limit"`
	Cursor *string `json:"cursor"`
}

// A walk is a checked request for a page of a query.
type walk struct {
	query
	limit   int
	from    cursor
	resumed bool
}

func (ls *lister) newWalk(q query, r pageRequest) (walk, error) {
	w := walk{query: q, limit: r.Limit}
	if r.Limit < 0 {
		return w, wire.Errorf(wire.Invalid, `field "limit" cannot be negative`)
	}
	if r.Cursor != nil {
		w.limit, w.resumed = cmp.Or(r.Limit, defaultListLimit), *r.Cursor != ""
	}
	if w.resumed {
		encoded, err := base64.RawURLEncoding.DecodeString(*r.Cursor)
		if err != nil || json.Unmarshal(encoded, &w.from) != nil || w.from.Query != q.name {
			return w, wire.Errorf(wire.Invalid, `field "cursor" is not the "next" of a page of this listing`)
		}
		if w.from.Prefix {
			w.from.After.Text = machine.PrefixKey(w.from.After.Text)
		}
	}
	if w.from.Store != ls.idPrefix {
		w.from.Store, w.from.Began, w.from.Query = ls.idPrefix, ls.ids.Add(1), q.name
	}
	return w, nil
}

// page cuts the walk's next page from l.
func (w walk) page(l listing) page {
	p := page{listing: l, end: l.len}
	if w.resumed {
		p.start = sort.Search(l.len, func(i int) bool { return l.position(i).compare(w.from.After) > 0 })
	}
	if w.limit > 0 && w.limit < p.end-p.start {
		p.end = p.start + w.limit
	}
	if p.end < l.total {
		w.from.After = l.position(p.end - 1)
		p.next = w.from.String()
	}
	return p
}

// beginPage is called with mu held. What it returns is called without, and gives the page.
func (ls *lister) beginPage(w walk) func() page {
	if l, found := ls.kept.find(w); found {
		return func() page { return w.page(l) }
	}
	taken, finish := ls.ids.Add(1), w.view()
	if !w.resumed {
		return func() page { return w.page(finish(w.limit)) }
	}
	// Whoever asks for a second page will ask for more.
	return func() page {
		l := finish(0)
		ls.kept.add(w.name, taken, l)
		return w.page(l)
	}
}

// listNow blocks until it has the page.
func (ls *lister) listNow(w walk) page {
	ls.sorting <- struct{}{}
	defer func() { <-ls.sorting }()
	ls.mu.Lock()
	finish := ls.beginPage(w)
	ls.mu.Unlock()
	return finish()
}

// answerPage lists q once the commands before it are applied, and replies with
// what frame makes of the page.
func (ls *lister) answerPage(reply Reply, q query, r pageRequest, frame func(*page)) error {
	w, err := ls.newWalk(q, r)
	if err != nil {
		return err
	}
	answer := func(p page) {
		frame(&p)
		reply(p, nil)
	}
	ls.read(func(inTurn any, err error) {
		if err != nil {
			reply(nil, err)
		} else if finish, ok := inTurn.(func() page); ok {
			answer(finish())
		}
	}, func() (any, error) {
		if w.size() <= shortListing {
			return ls.beginPage(w), nil
		}
		return nil, ls.listAside(w, answer)
	})
	return nil
}

// listAside gives a long listing a goroutine, so that it holds up no other
// reply. The caller holds mu.
func (ls *lister) listAside(w walk, answer func(page)) error {
	if ls.listings >= maxListings {
		return errListings
	}
	ls.listings++
	var finish func() page
	select {
	case ls.sorting <- struct{}{}:
		begun := ls.beginPage(w)
		finish = func() page {
			defer func() { <-ls.sorting }()
			return begun()
		}
	default:
		finish = func() page { return ls.listNow(w) }
	}
	go func() {
		answer(finish())
		ls.update(func() { ls.listings-- })
	}()
	return nil
}

// keptListings spare each page of a walk the sorting of all the others.
type keptListings struct {
	mu   sync.Mutex
	kept []*keptListing // the least recently used first
}

type keptListing struct {
	listing
	name  string
	taken uint64 // among the store's ids
	timer *time.Timer
}

// find accepts any listing that was taken since the walk began.
func (k *keptListings) find(w walk) (listing, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, l := range k.kept {
		if l.name == w.name && l.taken > w.from.Began {
			l.timer.Reset(keptTime)
			k.kept = append(slices.Delete(k.kept, i, i+1), l)
			return l.listing, true
		}
	}
	return listing{}, false
}

func (k *keptListings) add(name string, taken uint64, l listing) {
	k.drop(func(old *keptListing) bool { return old.name == name && old.taken < taken })
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.kept) == maxKept {
		k.kept[0].timer.Stop()
		k.kept = slices.Delete(k.kept, 0, 1)
	}
	added := &keptListing{listing: l, name: name, taken: taken}
	added.timer = time.AfterFunc(keptTime, func() { k.drop(func(old *keptListing) bool { return old == added }) })
	k.kept = append(k.kept, added)
}

func (k *keptListings) drop(unwanted func(*keptListing) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.kept = slices.DeleteFunc(k.kept, func(l *keptListing) bool {
		if !unwanted(l) {
			return false
		}
		l.timer.Stop()
		return true
	})
}
