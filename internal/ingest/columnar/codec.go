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

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

// decodeHadoopLZ4 reads Spark's lz4: blocks that start with their inflated size, and go on with one or
// more chunks that start with their own size. Old versions of Arrow wrote one bare chunk under the same name.
func decodeHadoopLZ4(to, from []byte) ([]byte, error) {
	free, rest := to, from
	size := func(most int) int {
		if len(rest) < 4 || int(binary.BigEndian.Uint32(rest)) > most {
			return 0
		}
		n := int(binary.BigEndian.Uint32(rest))
		rest = rest[4:]
		return n
	}
	for left := size(len(free)); left > 0; {
		chunk := size(len(rest) - 4)
		n, err := lz4.UncompressBlock(rest[:chunk], free[:left])
		if err != nil || n == 0 {
			break
		}
		free, rest, left = free[n:], rest[chunk:], left-n
		if left == 0 {
			left = size(len(free))
		}
	}
	if len(free) == 0 {
		return to, nil
	}
	n, err := lz4.UncompressBlock(from, to)
	return to[:n], err
}

// decode decompresses into the size that the page header states. Arrow's Snappy and Zstandard allocate
// whatever size the compressed bytes claim, and Arrow lacks Hadoop's LZ4.
func decode(name compress.Compression, codec compress.Codec, to, from []byte) ([]byte, error) {
	switch name {
	case compress.Codecs.Snappy:
		if size, err := snappy.DecodedLen(from); err != nil || size != len(to) {
			return nil, errInflatedSize
		}
		return snappy.Decode(to, from)
	case compress.Codecs.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(from, to[:0:len(to)])
	case compress.Codecs.Lz4:
		return decodeHadoopLZ4(to, from)
	}
	return compress.Decode(codec, to, from)
}

// inflate fills to.
func inflate(name compress.Compression, to, from []byte) error {
	codec, err := compress.GetCodec(name)
	if err != nil && name != compress.Codecs.Lz4 {
		return errors.New("the codec " + name.String() + " is not supported")
	}
	if len(to) == 0 {
		return nil
	}
	out, err := decode(name, codec, to, from)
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
