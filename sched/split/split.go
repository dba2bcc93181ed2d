// Package split divides a file's lines among its blocks.
//
// A line belongs to the block that holds its first byte. So any set of ranges
// that tile a file yields each line exactly once, whole and unchanged. Only
// "\n" ends a line; a "\r" before it is part of the line.
package split

import (
	"bufio"
	"errors"
	"io"
)

// Copy writes to w the lines that begin in [offset, offset+length) of a file of
// the given size. A file that ends before size is an error, never a last line.
func Copy(w io.Writer, file io.ReadSeeker, size, offset, length int64) error {
	end := min(offset+length, size)
	if offset >= end {
		return nil
	}
	// A line begins at offset if the byte before it is a newline, so start there.
	at := max(offset-1, 0)
	if _, err := file.Seek(at, io.SeekStart); err != nil {
		return err
	}
	r := bufio.NewReaderSize(file, 64<<10)
	if offset > 0 {
		skipped, err := copyLine(io.Discard, r, end-at)
		if at += skipped; err != nil || at == end {
			return err
		}
	}
	// The last line is the one that holds the range's last byte.
	if _, err := io.CopyN(w, r, end-1-at); err != nil {
		return unexpected(err)
	}
	_, err := copyLine(w, r, size-(end-1))
	return err
}

// copyLine copies through the next newline, but no more than limit bytes.
func copyLine(w io.Writer, r *bufio.Reader, limit int64) (copied int64, err error) {
	for {
		piece, readErr := r.ReadSlice('\n')
		piece = piece[:min(int64(len(piece)), limit-copied)]
		if _, err := w.Write(piece); err != nil {
			return copied, err
		}
		if copied += int64(len(piece)); copied == limit || readErr == nil {
			return copied, nil
		}
		if !errors.Is(readErr, bufio.ErrBufferFull) {
			return copied, unexpected(readErr)
		}
	}
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
