package columnar

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/pierrec/lz4/v4"
)

// randomRuns encodes values a bit at a time, as the format describes.
func randomRuns(random *rand.Rand, width int) (encoded []byte, values []uint32) {
	draw := func() uint32 { return uint32(random.Uint64() & (1<<width - 1)) }
	for range 40 {
		count := 1 + random.IntN(100)
		if random.IntN(2) == 0 {
			value := draw()
			encoded = append(binary.AppendUvarint(encoded, uint64(2*count)), binary.LittleEndian.AppendUint32(nil, value)[:(width+7)/8]...)
			values = append(values, slices.Repeat([]uint32{value}, count)...)
			continue
		}
		packed := make([]byte, count*width)
		for i := range 8 * count {
			value := draw()
			for bit := range width {
				packed[(i*width+bit)/8] |= byte(value>>bit&1) << ((i*width + bit) % 8)
			}
			values = append(values, value)
		}
		encoded = append(binary.AppendUvarint(encoded, uint64(2*count+1)), packed...)
	}
	return slices.Grow(encoded, slack), values
}

func TestRunsOfEveryWidth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for width := range 33 {
		encoded, want := randomRuns(random, width)
		r, got := rleDecoder{data: encoded, width: uint(width)}, make([]uint32, len(want))
		for piece := range slices.Chunk(got, 61) {
			if err := r.decode(piece); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, want) || r.decode(got[:1]) == nil {
			t.Errorf("width %d is decoded wrongly", width)
		}
	}
}

func TestZeros(t *testing.T) {
	encoded, values := randomRuns(rand.New(rand.NewPCG(3, 4)), 1)
	r := rleDecoder{data: encoded, width: 1}
	for piece := range slices.Chunk(values, 131) {
		var want []int32
		for i, value := range piece {
			if value == 0 {
				want = append(want, int32(i))
			}
		}
		if got, err := r.appendZeroIndices(nil, len(piece)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v and %v, want %v", got, err, want)
		}
	}
}

// echoes returns bytes that repeat themselves from up to reach bytes back.
func echoes(size, reach int) []byte {
	random, data := rand.New(rand.NewPCG(5, 6)), []byte{0}
	for len(data) < size {
		for range random.IntN(400) {
			data = append(data, byte(random.Uint32()))
		}
		back := 1 + random.IntN(min(reach, len(data)))
		for range random.IntN(300) {
			data = append(data, data[len(data)-back])
		}
	}
	return data
}

func TestSnappyByDegrees(t *testing.T) {
	read := func(encoded []byte, size int) ([]byte, error) {
		source := io.NewSectionReader(bytes.NewReader(encoded), 0, int64(len(encoded)))
		return io.ReadAll(&snappyReader{source: source, from: bufio.NewReaderSize(source, 100), size: size, history: 1000})
	}
	for _, reach := range []int{3, 1000, 200_000} {
		want := echoes(400_000, reach)
		encoded := snappy.Encode(nil, want)
		if got, err := read(encoded, len(want)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("copies from %d back are decoded wrongly: %v", reach, err)
		}
		if _, err := read(encoded[:len(encoded)-1], len(want)); err == nil {
			t.Error("data that is cut short was accepted")
		}
	}
}

func TestHadoopLZ4(t *testing.T) {
	block := func(data []byte) []byte {
		out := make([]byte, lz4.CompressBlockBound(len(data)))
		n, _ := lz4.CompressBlock(data, out, nil)
		return out[:n]
	}
	want := echoes(5000, 100)
	var framed []byte
	for piece := range slices.Chunk(want, 2000) {
		framed = binary.BigEndian.AppendUint32(framed, uint32(len(piece)))
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(block(piece)))), block(piece)...)
	}
	chunked := binary.BigEndian.AppendUint32(nil, uint32(len(want))) // one length, then several chunks
	for piece := range slices.Chunk(want, 2000) {
		chunked = append(binary.BigEndian.AppendUint32(chunked, uint32(len(block(piece)))), block(piece)...)
	}
	for _, encoded := range [][]byte{framed, chunked, block(want)} {
		got := make([]byte, len(want))
		if err := decompress(compress.Codecs.Lz4, got, encoded); err != nil || !bytes.Equal(got, want) {
			t.Errorf("decoded wrongly: %v", err)
		}
	}
}

func TestArrowKeepsItsOwnCodecs(t *testing.T) {
	codec, want := must(compress.GetCodec(compress.Codecs.Zstd)), []byte("some text")
	if got, err := compress.Decode(codec, nil, codec.Encode(nil, want)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %q and %v", got, err)
	}
}
