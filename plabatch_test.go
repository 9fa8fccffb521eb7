package plabatch_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch"
)

// shops returns rows of four shops, with a vector, a category and three classes.
func shops(seed uint64, rows int) arrow.RecordBatch {
	const width = 32
	random := rand.New(rand.NewPCG(seed, 1))
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "shop", Type: arrow.PrimitiveTypes.Int64}, {Name: "v", Type: arrow.FixedSizeListOf(width, arrow.PrimitiveTypes.Float32)},
		{Name: "town", Type: arrow.BinaryTypes.String}, {Name: "label", Type: arrow.PrimitiveTypes.Int64},
	}, nil))
	for range rows {
		class, vector := random.IntN(3), b.Field(1).(*array.FixedSizeListBuilder)
		b.Field(0).(*array.Int64Builder).Append(random.Int64N(4))
		vector.Append(true)
		for j := range width {
			vector.ValueBuilder().(*array.Float32Builder).Append(float32(random.NormFloat64() + float64((j+class)%3)/3))
		}
		b.Field(2).(*array.StringBuilder).Append(strconv.Itoa(random.IntN(200)) + "th street")
		b.Field(3).(*array.Int64Builder).Append(int64(class))
	}
	return b.NewRecordBatch()
}

func trained(t testing.TB, o plabatch.Options) *plabatch.Models {
	t.Helper()
	models, _, err := plabatch.Train(t.Context(), readerOf(shops(1, 3000), shops(2, 1000)), o)
	if err != nil {
		t.Fatal(err)
	}
	return models
}

func TestARowGetsOnePredictionAloneInABatchAndConcurrently(t *testing.T) {
	models, rows := trained(t, plabatch.Options{By: []string{"shop"}, Folds: 3}), shops(3, 140_000)
	options := plabatch.PredictOptions{Keep: []string{"shop"}, AllClasses: true}
	all, err := models.Predict(t.Context(), rows, options)
	if err != nil || all.NumRows() != rows.NumRows() || all.NumCols() != 5 {
		t.Fatalf("got %v: %v", all.Schema(), err)
	}
	var group sync.WaitGroup
	for worker := range int64(8) {
		group.Go(func() {
			for row := worker; row < rows.NumRows(); row += 4999 {
				for _, count := range []int64{0, 1, min(300, rows.NumRows()-row)} {
					got, err := models.Predict(t.Context(), rows.NewSlice(row, row+count), options)
					if err != nil || !array.RecordEqual(got, all.NewSlice(row, row+count)) {
						t.Errorf("%d rows from %d differ: %v", count, row, err)
					}
				}
			}
		})
	}
	group.Wait()
}

func TestSelectPicksGroups(t *testing.T) {
	picked, err := trained(t, plabatch.Options{By: []string{"shop"}}).Select("shop=2")
	if err != nil {
		t.Fatal(err)
	}
	got, err := picked.Predict(t.Context(), shops(3, 100), plabatch.PredictOptions{Keep: []string{"shop"}})
	for row := 0; err == nil && row < 100; row++ {
		if got.Column(1).IsValid(row) != (got.Column(0).ValueStr(row) == "2") {
			t.Fatalf("row %d of %v", row, got)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestRecordsAreReleased(t *testing.T) {
	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer allocator.AssertSize(t, 0)
	text, _ := history.MarshalJSON()
	batch, _, _ := array.RecordFromJSON(allocator, orders, bytes.NewReader(text))
	defer batch.Release()
	reader := readerOf(batch)
	defer reader.Release()
	models, _, err := plabatch.Train(t.Context(), reader, byStore)
	if err == nil {
		_, err = models.Predict(t.Context(), batch, plabatch.PredictOptions{Keep: []string{"store"}})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func BenchmarkPredict(b *testing.B) {
	models := trained(b, plabatch.Options{Folds: 3})
	for _, count := range []int{1, 10_000} {
		b.Run(fmt.Sprint("rows=", count), func(b *testing.B) {
			rows := shops(3, count)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := models.Predict(b.Context(), rows, plabatch.PredictOptions{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestErrorsHaveCodes(t *testing.T) {
	train := func(rows string, o plabatch.Options) error {
		_, _, err := plabatch.Train(t.Context(), readerOf(records(rows)), o)
		return err
	}
	const two = `[{"store": "a", "days_away": -1, "churned": true}, {"store": "a", "days_away": 2, "churned": false}]`
	strict := byStore
	strict.Missing = "error"
	models, _, err := plabatch.Train(t.Context(), readerOf(history), strict)
	if err != nil {
		t.Fatal(err)
	}
	_, absent := models.Predict(t.Context(), shops(1, 1), plabatch.PredictOptions{})
	_, missing := models.Predict(t.Context(), records(`[{"store": "north"}]`), plabatch.PredictOptions{})
	_, unknown := models.Select("store=west")
	_, damaged := plabatch.Load(strings.NewReader("PAR1 and no more"), 16)
	var file bytes.Buffer
	if _, err := models.WriteTo(&file); err != nil {
		t.Fatal(err)
	}
	mistyped := bytes.ReplaceAll(file.Bytes(), []byte(`"utf8"`), []byte(`"xtf8"`))
	if _, err := plabatch.Load(bytes.NewReader(mistyped), int64(len(mistyped))); !errors.Is(err, plabatch.ErrBadModels) {
		t.Errorf("an unknown column type gives %v", err)
	}
	for code, err := range map[plabatch.Code]error{
		plabatch.ErrBadColumn: absent, plabatch.ErrMissingValue: missing, plabatch.ErrInvalidOptions: unknown, plabatch.ErrBadModels: damaged,
		plabatch.ErrNoRows:   train("[]", byStore),
		plabatch.ErrBadLabel: train(two, plabatch.Options{Labels: byStore.Labels, Classes: []string{"true"}}),
		plabatch.ErrBadValue: train(two, plabatch.Options{Labels: byStore.Labels, Weight: "days_away", Features: []string{"store"}}),
	} {
		if typed, ok := errors.AsType[*plabatch.Error](err); !ok || typed.Code != code || !errors.Is(err, code) {
			t.Errorf("got %v, want the code %s", err, code)
		}
	}
}
