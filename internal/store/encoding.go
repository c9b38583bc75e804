package store

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"scaleroll/internal/fleet"
)

// maxData keeps an entity within Azure's 1 MiB, which counts two bytes a character. Azurite accepts more.
const maxData = 480_000

func put[T any](ctx context.Context, table Table, key Key, etag string, value T) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	if data = ascii(data); len(data) > maxData {
		data = pack(data)
	}
	if len(data) > maxData {
		return "", &fleet.Failure{Kind: fleet.Rejected, Doing: "write " + key.String(),
			Message: fmt.Sprintf("it has %d bytes, and a row holds %d; split the cluster's scale sets over several clusters", len(data), maxData)}
	}
	return table.Put(ctx, Entity{Key: key, ETag: etag, Format: Format, Data: string(data)})
}

// packed starts the Data of a row that fits only compressed. All others stay readable in a storage browser.
const packed = "gzip:"

func pack(data []byte) []byte {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write(data) // a buffer takes everything
	_ = writer.Close()
	return base64.StdEncoding.AppendEncode([]byte(packed), zipped.Bytes())
}

func unpack(data string) ([]byte, error) {
	text, isPacked := strings.CutPrefix(data, packed)
	if !isPacked {
		return []byte(data), nil
	}
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, 64*maxData))
}

// ascii escapes all other characters in JSON. The text can then be cut anywhere, and its length is
// what Azure counts.
func ascii(data []byte) []byte {
	if !slices.ContainsFunc(data, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return data
	}
	escaped := make([]byte, 0, len(data))
	for _, unit := range utf16.Encode(bytes.Runes(data)) {
		if unit < utf8.RuneSelf {
			escaped = append(escaped, byte(unit))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

func decode[T any](entity Entity) (value T, err error) {
	switch {
	case entity.Format > Format:
		return value, &fleet.Failure{Kind: fleet.Unreadable, Doing: "read " + entity.String(),
			Message: fmt.Sprintf("it has format %d and this release knows format %d; deploy the newer scaleroll again", entity.Format, Format)}
	case entity.Format < 1:
		return value, damaged(entity, errors.New("it has no format version"))
	}
	data, err := unpack(entity.Data)
	if err = cmp.Or(err, json.Unmarshal(data, &value)); err != nil {
		return value, damaged(entity, err)
	}
	return value, nil
}

func damaged(entity Entity, cause error) error {
	return &fleet.Failure{Kind: fleet.Unreadable, Doing: "read " + entity.String(),
		Message: fmt.Sprintf("it is damaged (%v), and is left as it is; restore it, or delete it to have it rebuilt from what the instances run", cause)}
}
