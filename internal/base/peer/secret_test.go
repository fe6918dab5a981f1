package peer

import (
	"slices"
	"testing"
)

func TestOnlyKeygensLinesAreSecretsOfTheirOwn(t *testing.T) {
	first, second := NewSecretText(), NewSecretText()
	alone, err := loadText(t, first)
	check(t, err)
	for text, want := range map[string]struct {
		count     int
		ambiguous bool
	}{
		"\ufeff" + first + "\r\n\r\n" + second + "\r\n": {2, false},
		first + "\n" + first:                            {1, false},
		"-----BEGIN PRIVATE KEY-----\n" + first:         {1, true},
		"a long line of words\nand then another line":   {1, false},
	} {
		secret, err := loadText(t, text)
		check(t, err)
		got := secret.Fingerprints()
		if len(got) != want.count || secret.Ambiguous != want.ambiguous || want.count == 2 && !slices.Equal(got[:1], alone.Fingerprints()) {
			t.Errorf("%q gave %v, and ambiguous is %v", text, got, secret.Ambiguous)
		}
	}
}

func TestEachSideMustAcceptTheOthersFirstSecret(t *testing.T) {
	old, next := NewSecretText()+"\n", NewSecretText()+"\n"
	for texts, want := range map[[2]string]bool{{old, old + next}: true, {next + old, old + next}: true, {next, next + old}: true, {old, next + old}: false, {next + old, old}: false} {
		a, _ := member(t, texts[0], "shop", "a")
		b, _ := member(t, texts[1], "shop", "b")
		a.Learn("b", b.Addr().String())
		if _, err := a.Dial(t.Context(), "b", "echo"); (err == nil) != want {
			t.Errorf("%q gave %v", texts, err)
		}
	}
}
