package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

const (
	accounts       = 4
	openingBalance = 1_000_000
	intentFormat   = "%d_%d_%d_%d"
)

// A bank keeps balances in plain files, which nothing but our locks protects.
type bank struct{ stage stage }

// An intent has a transfer's new balances. It is the name of an empty file while
// they are written, so whoever comes after a kill can finish the job.
type intent struct{ from, to, fromBalance, toBalance int }

func accountKey(i int) string { return fmt.Sprint("account-", i) }

func (b bank) intentPath(i intent) string {
	return b.stage.path("intents", fmt.Sprintf(intentFormat, i.from, i.to, i.fromBalance, i.toBalance))
}

func (b bank) open() (err error) {
	for account := range accounts {
		err = errors.Join(err, b.set(account, openingBalance))
	}
	return err
}

// set overwrites in one small write, which a kill cannot tear.
func (b bank) set(account, balance int) error {
	file, err := os.OpenFile(b.stage.path("accounts", accountKey(account)), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%12d", balance)
	return errors.Join(err, file.Close())
}

func (b bank) balance(account int) (int, error) {
	text, err := os.ReadFile(b.stage.path("accounts", accountKey(account)))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

func (b bank) intents() ([]intent, error) {
	files, err := os.ReadDir(b.stage.path("intents"))
	intents := make([]intent, len(files))
	for n, file := range files {
		i := &intents[n]
		_, scanErr := fmt.Sscanf(file.Name(), intentFormat, &i.from, &i.to, &i.fromBalance, &i.toBalance)
		err = errors.Join(err, scanErr)
	}
	return intents, err
}

func (b bank) carryOut(i intent) error {
	err := b.set(i.from, i.fromBalance)
	time.Sleep(moment)
	return errors.Join(err, b.set(i.to, i.toBalance), os.RemoveAll(b.intentPath(i)))
}

// move needs both accounts' locks. If a transfer that concerns either was cut
// short, it moves nothing, and finishes that one if these locks cover it.
func (b bank) move(from, to, amount int) (moved bool, err error) {
	intents, err := b.intents()
	if err != nil {
		return false, err
	}
	ours := func(account int) bool { return account == from || account == to }
	for _, i := range intents {
		if ours(i.from) && ours(i.to) {
			return false, b.carryOut(i)
		} else if ours(i.from) || ours(i.to) {
			return false, nil
		}
	}
	fromBalance, fromErr := b.balance(from)
	toBalance, toErr := b.balance(to)
	if err := errors.Join(fromErr, toErr); err != nil {
		return false, err
	}
	time.Sleep(moment)
	i := intent{from, to, fromBalance - amount, toBalance + amount}
	if err := os.WriteFile(b.intentPath(i), nil, 0o600); err != nil {
		return false, err
	}
	return true, b.carryOut(i)
}

// check needs all the locks.
func (b bank) check() error {
	intents, err := b.intents()
	for _, i := range intents {
		err = errors.Join(err, b.carryOut(i))
	}
	total := 0
	for account := range accounts {
		balance, readErr := b.balance(account)
		total, err = total+balance, errors.Join(err, readErr)
	}
	if err == nil && total != accounts*openingBalance {
		err = fmt.Errorf("the accounts hold %d in all, and began with %d", total, accounts*openingBalance)
	}
	return err
}

func (a *app) transfer(ctx context.Context, s *client.Session) error {
	pair := rand.Perm(accounts)
	return a.holdEitherWay(ctx, s, []string{accountKey(pair[0]), accountKey(pair[1])}, func(uint64) error {
		moved, err := bank{a.stage}.move(pair[0], pair[1], 1+rand.N(100))
		if must(err); moved {
			a.note(event{Kind: transferred})
		}
		return nil
	})
}
