package columnar

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

var errInflatedSize = errors.New("a page does not have its stated size")

// boundedCodec decodes into the room that the page header asked for. Arrow's own codecs allocate
// whatever size the compressed bytes claim, and refuse an empty page.
type boundedCodec struct {
	compress.Codec
	decode func(to, from []byte) ([]byte, error)
}

func (c boundedCodec) DecodeWithError(to, from []byte) ([]byte, error) {
	if len(to) == 0 {
		return to, nil
	}
	return c.decode(to, from)
}

func init() {
	register := func(name, encoder compress.Compression, decode func(to, from []byte) ([]byte, error)) {
		codec, _ := compress.GetCodec(encoder)
		compress.RegisterCodec(name, boundedCodec{codec, decode})
	}
	register(compress.Codecs.Snappy, compress.Codecs.Snappy, decodeSnappy)
	register(compress.Codecs.Zstd, compress.Codecs.Zstd, decodeZstd)
	register(compress.Codecs.Lz4, compress.Codecs.Lz4Raw, decodeHadoopLZ4)
}

func decodeSnappy(to, from []byte) ([]byte, error) {
	if size, err := snappy.DecodedLen(from); err != nil || size != len(to) {
		return nil, errInflatedSize
	}
	return snappy.Decode(to, from)
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

func decodeZstd(to, from []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(from, to[:0])
}

// decodeHadoopLZ4 reads blocks that each follow their two sizes, as Spark's lz4 has them. Old
// versions of Arrow wrote one bare block under the same name.
func decodeHadoopLZ4(to, from []byte) ([]byte, error) {
	room, rest := to, from
	for len(rest) >= 8 {
		inflated, size := int(binary.BigEndian.Uint32(rest)), int(binary.BigEndian.Uint32(rest[4:]))
		if inflated > len(room) || size > len(rest)-8 {
			break
		}
		if n, err := lz4.UncompressBlock(rest[8:8+size], room[:inflated]); err != nil || n != inflated {
			break
		}
		room, rest = room[inflated:], rest[8+size:]
	}
	if len(room) == 0 {
		return to, nil
	}
	n, err := lz4.UncompressBlock(from, to)
	return to[:n], err
}

// inflate fills to.
func inflate(name compress.Compression, to, from []byte) error {
	codec, err := compress.GetCodec(name)
	if err != nil {
		return errors.New("the codec " + name.String() + " is not supported")
	}
	if len(to) == 0 {
		return nil
	}
	out, err := compress.Decode(codec, to, from)
	if err == nil && len(out) != len(to) {
		err = errInflatedSize
	}
	if err != nil {
		return damaged(err.Error())
	}
	if &out[0] != &to[0] {
		copy(to, out)
	}
	return nil
}
