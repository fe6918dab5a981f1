package boltfile

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"
)

const pageSize = 1024

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func walk(t *testing.T, path string) (map[string]int, error) {
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	found := map[string]int{}
	return found, Walk(file, func(bucket, key, value []byte) error {
		found[string(bucket)+"/"+string(key)] = len(value)
		return nil
	})
}

// churn makes a file by random changes, and wants it sound after each transaction.
func churn(t *testing.T, random *rand.Rand, options bolt.Options) (path string, sizes map[string]int) {
	path, sizes = filepath.Join(t.TempDir(), "db"), map[string]int{}
	options.NoSync, options.NoGrowSync, options.PageSize = true, true, pageSize
	db, err := bolt.Open(path, 0o600, &options)
	check(t, err)
	defer db.Close()
	for round := range 150 {
		check(t, db.Update(func(tx *bolt.Tx) (err error) {
			for range 30 {
				name, key, size := "large", fmt.Sprintf("%040d", random.IntN(400)), random.IntN(1<<random.IntN(12))
				if random.IntN(10) == 0 {
					name, key, size = "small", key[39:], 3
				}
				b, _ := tx.CreateBucketIfNotExists([]byte(name))
				if round/50 == 1 || random.IntN(4) == 0 {
					delete(sizes, name+"/"+key)
					err = errors.Join(err, b.Delete([]byte(key)))
				} else {
					sizes[name+"/"+key] = size
					err = errors.Join(err, b.Put([]byte(key), make([]byte, size)))
				}
			}
			return err
		}))
		if found, err := walk(t, path); err != nil || !maps.Equal(found, sizes) {
			t.Fatalf("round %d: %d keys of %d, %v", round, len(found), len(sizes), err)
		}
	}
	return path, sizes
}

func TestAFileWithoutAFreeListIsSound(t *testing.T) {
	churn(t, rand.New(rand.NewPCG(1, 1)), bolt.Options{NoFreelistSync: true})
}

func TestDamageHidesNoKeyAndWhatPassesIsSafeForBolt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path, sizes := churn(t, random, bolt.Options{})
	good, err := os.ReadFile(path)
	check(t, err)
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	check(t, err)
	defer file.Close()
	for round := range 1000 {
		bad := slices.Clone(good)
		page := func() []byte { return bad[random.IntN(len(bad)/pageSize)*pageSize:][:pageSize] }
		switch round % 8 {
		case 0:
			clear(page())
		case 1:
			copy(page(), page())
		case 2:
			bad = bad[:random.IntN(len(bad))]
		case 3:
			bad[random.IntN(2)*pageSize+random.IntN(80)] ^= 1 << random.IntN(8)
		default:
			page()[random.IntN(16<<(round%4))] ^= 1 << random.IntN(8)
		}
		_, err := file.WriteAt(bad, 0)
		check(t, errors.Join(err, file.Truncate(int64(len(bad)))))
		found, err := walk(t, path)
		if errors.Is(err, ErrDamaged) {
			continue
		}
		if err != nil || len(found) != len(sizes) {
			t.Fatalf("round %d: %d keys of %d, %v", round, len(found), len(sizes), err)
		}
		db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true})
		check(t, err)
		check(t, errors.Join(db.View(func(tx *bolt.Tx) error { return <-tx.Check() }), db.Close()))
	}
}
