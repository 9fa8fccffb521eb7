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

// decoders fill the room that the page header asked for. Arrow's Snappy and Zstandard allocate whatever
// size the compressed bytes claim, and it lacks Hadoop's LZ4.
var decoders = map[compress.Compression]func(to, from []byte) ([]byte, error){
	compress.Codecs.Snappy: decodeSnappy,
	compress.Codecs.Zstd:   decodeZstd,
	compress.Codecs.Lz4:    decodeHadoopLZ4,
}

// claimedSize returns the size that compressed data starts with, or 0.
func claimedSize(name compress.Compression, prefix []byte) (size uint64) {
	var frame zstd.Header
	if name == compress.Codecs.Snappy {
		size, _ = binary.Uvarint(prefix)
	} else if name == compress.Codecs.Zstd && frame.Decode(prefix) == nil {
		size = frame.FrameContentSize
	}
	return size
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
	return decoder.DecodeAll(from, to[:0:len(to)])
}

// decodeHadoopLZ4 reads Spark's lz4: blocks that start with their inflated size, and go on with one or
// more chunks that start with their own size. Old versions of Arrow wrote one bare chunk under the same name.
func decodeHadoopLZ4(to, from []byte) ([]byte, error) {
	capacity, rest := to, from
	size := func(most int) int {
		if len(rest) < 4 || int(binary.BigEndian.Uint32(rest)) > most {
			return 0
		}
		n := int(binary.BigEndian.Uint32(rest))
		rest = rest[4:]
		return n
	}
	for left := size(len(capacity)); left > 0; {
		chunk := size(len(rest) - 4)
		n, err := lz4.UncompressBlock(rest[:chunk], capacity[:left])
		if err != nil || n == 0 {
			break
		}
		capacity, rest, left = capacity[n:], rest[chunk:], left-n
		if left == 0 {
			left = size(len(capacity))
		}
	}
	if len(capacity) == 0 {
		return to, nil
	}
	n, err := lz4.UncompressBlock(from, to)
	return to[:n], err
}

// inflate fills to.
func inflate(name compress.Compression, to, from []byte) error {
	decode := decoders[name]
	if decode == nil {
		codec, err := compress.GetCodec(name)
		if err != nil {
			return errors.New("the codec " + name.String() + " is not supported")
		}
		decode = func(to, from []byte) ([]byte, error) { return compress.Decode(codec, to, from) }
	}
	if len(to) == 0 {
		return nil
	}
	out, err := decode(to, from)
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
