package group

import (
	"cmp"
	"errors"

	"go.etcd.io/bbolt"
)

// checkPages checks what no block's checksum covers: bbolt's account of its pages. A
// wrong one does no harm until the next checkpoint is written over records that count.
func (f *recordFile) checkPages() error {
	return f.guard(func() error {
		db, err := f.open(bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
		if err != nil {
			return err
		}
		defer db.Close()
		err = db.View(func(tx *bbolt.Tx) error {
			if err := walkPages(tx); err != nil {
				return err
			}
			var first error
			for err := range tx.Check(bbolt.WithKVStringer(unnamed{})) {
				first = cmp.Or(first, err)
			}
			return first
		})
		if err != nil {
			return damaged(f.path, err)
		}
		return nil
	})
}

// walkPages goes ahead of bbolt's own check, which believes any page's length, and
// runs on a goroutine where a fault would end the process.
func walkPages(tx *bbolt.Tx) error {
	id, end, free := 2, int(tx.Size())/tx.DB().Info().PageSize, 0 // two meta pages come first
	for ; id < end; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type == "free" {
			free++
		} else {
			id += page.OverflowCount
		}
	}
	if id != end || free != tx.DB().Stats().FreePageN {
		return errors.New("its pages do not add up")
	}
	blocks := tx.Bucket(blocksBucket)
	return blocks.ForEach(func(key, _ []byte) error {
		if len(key) != len(blockKey(0)) || blocks.Get(key) == nil {
			return errors.New("a block's number is bad")
		}
		return nil
	})
}

// unnamed keeps bbolt from quoting a key whose length is wrong.
type unnamed struct{}

func (unnamed) KeyToString([]byte) string   { return "?" }
func (unnamed) ValueToString([]byte) string { return "?" }
